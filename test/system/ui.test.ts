import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { markdownText } from '../../src/api/markdown.js';
import { CHROMIUM, openPage } from '../support/browser.js';
import { configMap, deployment, imageOf, inline, workload } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { SetHandle } from '../support/set.js';
import { eventually } from '../support/wait.js';

const LIST = '/namespaces/default/workflows';
const MARKUP = '<b>x</b>*y*[a](b)`c`$d$--e@f.test';

describe.skipIf(!CHROMIUM)('Temporal UI', () => {
  const rig = useRig({ ui: true });
  let page, close, driver, broken, set;

  beforeAll(async () => {
    await rig.register('edge', rig.management.cluster.kubeconfig, { labels: { set: 'agent' } });
    [driver, broken, set] = await Promise.all([
      rig.running('csi-nfs', {
        version: '4.13.3',
        source: inline(deployment('controller'), workload('DaemonSet', 'node')),
      }),
      rig.addon('broken', { version: MARKUP, source: { inline: 'not: [a manifest' } }),
      SetHandle.create(rig, 'agent', {
        template: { source: inline(configMap('a')) },
        rollout: { waves: [{ name: 'prod', approval: true }] },
      }),
    ]);
    await Promise.all([broken.reaches('InvalidConfig'), set.reaches('WaitingForApproval')]);
    ({ page, close } = await openPage(rig.temporal.uiUrl));
  });
  afterAll(() => close?.());

  async function detailsOf({ id }) {
    await page.goto(`${LIST}/${encodeURIComponent(id)}`);
    await page.getByRole('tab', { name: 'User Metadata' }).click();
    const details = page.frameLocator('iframe >> nth=2').locator('main');
    await details.getByText('Send a Signal').waitFor();
    return details;
  }

  test('filters by phase', async () => {
    await eventually(async () => {
      expect(await rig.temporalClient.workflow.count('AddonPhase = "InvalidConfig"')).toMatchObject({ count: 1 });
    });
    await page.goto(LIST);
    await page.getByRole('link', { name: driver.id }).waitFor();
    await page.getByRole('button', { name: 'Add Filter' }).click();
    await page.getByRole('menuitem', { name: 'AddonPhase' }).click();
    await page.getByRole('textbox', { name: 'Value' }).fill('InvalidConfig');
    await page.getByRole('button', { name: 'Apply' }).click();
    await eventually(async () => {
      const ids = await page.getByRole('link', { name: /^addon(set)?\// }).allInnerTexts();
      expect(ids.map((id) => id.trim())).toEqual([broken.id]);
    });
  });

  test("shows why an addon is stuck, with its user's text as text", async () => {
    const details = await detailsOf(broken);
    expect(await details.getByRole('heading').innerText()).toMatch(/^InvalidConfig: /);
    expect(await details.innerText()).toContain(`Wanted version: ${MARKUP}`);
  });

  test('renders every kind of markup as it was written', async () => {
    const texts = ['# a {#b}', '- a', '1. a', ': a', '= a', '> a', '---', '![a](b) ~~c~~ _d_ &amp; \\ | ${A} ${B}'];
    texts.push('http://a.test mailto:a@b.test www.a.test', '1/2 10.0.0.0/8 (c) (TM) ... . . . a---b');
    const content = texts.map(markdownText).join('\n\n');
    await page.goto(`/render?content=${encodeURIComponent(content)}`);
    expect(await page.locator('main *').allTextContents()).toEqual(texts);
  });

  test("shows a set's waves, and the command that it waits for", async () => {
    const text = await (await detailsOf(set)).innerText();
    expect(text).toContain((await set.status()).message);
    expect(text).toContain('--wave prod');
    expect(text).toContain('prod: 0 of 1 updated');
  });

  test('upgrades an addon', async () => {
    expect(await (await detailsOf(driver)).innerText()).toContain('csi-nfs/controller: 1 of 1 pods available');
    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const dialog = page.getByRole('dialog', { name: 'Send a Signal' });
    await dialog.getByRole('button', { name: 'Select a signal' }).click();
    await dialog.getByRole('option', { name: /^upgrade/ }).click();
    await dialog.locator('[contenteditable=true]').fill('"4.13.4"');
    await dialog.getByRole('button', { name: 'Submit' }).click();

    await driver.reaches('Running', { version: '4.13.4' });
    expect(imageOf(await rig.management.get('Deployment', 'csi-nfs/controller'))).toBe('app:4.13.4');
    expect(await (await detailsOf(driver)).innerText()).toContain('Revision 2, version 4.13.4: Healthy');
    if (process.env.FITOUT_SCREENSHOT) await page.screenshot({ path: process.env.FITOUT_SCREENSHOT });
  });
});
