// `fitout ui`, as its server answers requests and as a user sees it in Chromium.
// @module-tag long
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { CHROMIUM, openPage } from '../support/browser.js';
import { expectAccessible, shows, startUi, userWho } from '../support/console.js';
import { configMap, deployment, imageOf, inline, namespace, secret } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { listed, memberOf, registerClusters, SetHandle, versionsOf, wave } from '../support/set.js';
import { eventually } from '../support/wait.js';

const rig = useRig();
const here = { namespace: 'fitout-system' };
const PASSWORDS = ['hunter2-hunter2', 'correct-horse-7'];
const MARKUP = '<img/src=x/onerror=alert(1)>';
let ui, set, web;

beforeAll(async () => {
  await registerClusters(rig, 'csi', { a: 'canary', b: 'prod', c: 'prod' });
  await rig.management.apply(
    secret('login', { 'values.yaml': `PASSWORD: ${PASSWORDS[0]}` }, here),
    configMap('fitout-info', { temporalUi: 'http://127.0.0.1:1' }, here),
  );
  // An image is broken only in production, so the canary passes a revision that then fails.
  const source = inline(deployment('driver', { image: 'driver:${TAG}' }), configMap('settings'));
  const overrides = [{ selector: { matchLabels: { stage: 'canary' } }, values: { TAG: 'fine' } }];
  const rollout = { waves: [wave('canary'), wave('prod')] };
  const container = { env: [{ name: 'PASSWORD', value: '${PASSWORD}' }] };
  [ui, set, web] = await Promise.all([
    startUi(rig),
    SetHandle.create(rig, 'csi', { template: { source, values: { TAG: 'fine' } }, overrides, rollout }),
    rig.running('web', {
      source: inline(deployment('web', { container }), secret('web', { password: '${PASSWORD}' })),
      valuesFrom: [{ kind: 'Secret', name: 'login' }],
      health: { probation: '0s' },
    }),
    rig.addon('odd', { version: MARKUP, source: { configMap: { name: 'missing' } } }),
  ]);
  await Promise.all([set.reaches('Complete', { version: 'v1' }), web.passes('v1')]);
});

describe('the server', () => {
  async function send({ path = '/api/perform', method = 'POST', body = '{}', ...headers }) {
    const authorization = `Bearer ${ui.token}`;
    const sent = request(ui.origin, { path, method, headers: { authorization, ...headers } });
    const [response] = await once(sent.end(method === 'POST' ? body : undefined), 'response');
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  const suspension = async (more) => {
    const { metadata, status } = await web.get();
    const basis = [metadata.uid, metadata.generation, status.specHash].join('/');
    return JSON.stringify({ kind: 'Addon', ...here, name: 'web', verb: 'suspend', basis, ...more });
  };

  test.each([
    ['no token', { authorization: '' }, 401],
    ['another token', { authorization: `Bearer ${'a'.repeat(43)}` }, 401],
    ['a rebound name', { host: 'attacker.example' }, 421],
    ['another site', { origin: 'https://attacker.example' }, 403],
    ['another port of this machine', { origin: 'http://127.0.0.1:1' }, 403],
    ['a page without an origin', { origin: 'null' }, 403],
    ['a link', { method: 'GET' }, 404],
    ['an inherited name', { path: '/api/constructor' }, 404],
    ['a body that is too large', { body: ' '.repeat(70_000) }, 413],
    ['a body that is no JSON', { body: '{' }, 400],
  ])('refuses %s, and writes nothing', async (_name, change, status) => {
    expect((await send({ body: await suspension(), ...change })).status).toBe(status);
    expect((await web.get()).spec.suspend).toBe(false);
  });

  test.each([
    [{ name: '../secrets' }, 'at name'],
    [{ basis: 'older' }, 'has changed since you opened this'],
    [{ verb: 'upgrade', to: ['two words'] }, 'takes one version'],
    [{ verb: 'approve' }, 'An approval needs a set'],
  ])('says what is wrong with %j', async (change, complaint) => {
    expect(await send({ body: await suspension(change) })).toMatchObject({
      status: 400,
      body: expect.stringContaining(complaint),
    });
  });

  test('serves only its own files, under a policy that allows nothing from elsewhere', async () => {
    const { headers, body } = await send({ method: 'GET', path: '/../server/http.js', authorization: '' });
    expect(body).toContain('<title>Fitout</title>');
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; .*frame-ancestors 'none'/);
    expect(headers['content-security-policy']).not.toMatch(/unsafe|\*|http|data:/);
  });

  test('names a port that is taken', async () => {
    expect(await rig.fitout(['ui', '--port', ui.port])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('EADDRINUSE'),
    });
  });
});

describe.skipIf(!CHROMIUM)('in a browser', () => {
  let page, close;
  let mishaps = [];
  const button = (name) => page.getByRole('group', { name: 'Actions' }).getByRole('button', { name });
  const dialog = () => page.getByRole('dialog');
  const confirm = (name) => dialog().getByRole('button', { name }).click();
  const region = (name) => page.getByRole('region', { name });
  const waveOf = (name) => page.getByRole('listitem', { name: `Wave ${name}` });
  const rowNames = () => page.getByRole('rowheader');
  const open = async ({ url, origin }, path) => {
    await page.goto(url);
    await page.goto(origin + path);
  };

  beforeAll(async () => {
    ({ page, close } = await openPage());
    page.on('pageerror', (error) => mishaps.push(error.message));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && mishaps.push(message.text()));
    page.on(
      'request',
      (sent) =>
        new URL(sent.url()).origin === new URL(page.url()).origin ||
        sent.isNavigationRequest() ||
        mishaps.push(sent.url()),
    );
  });
  afterEach(() => {
    const seen = mishaps;
    mishaps = [];
    expect(seen).toEqual([]);
  });
  afterAll(() => close?.());

  test('the fleet has trouble first, keeps its filters in the address, and works by keyboard', async () => {
    await page.goto(ui.origin);
    await shows(page.getByRole('heading'), 'This page needs a token');
    await expectAccessible(page);
    await page.goto(ui.url);
    await shows(rowNames(), /^Management cluster csi-a csi-b csi-c$/);
    expect(page.url()).toBe(`${ui.origin}/`);
    await shows(page.getByRole('columnheader'), /^Cluster odd csi web$/);
    await shows(page.getByRole('link', { name: /^odd on the management cluster: Failed/ }), MARKUP);
    await expectAccessible(page);

    await page.getByRole('combobox', { name: 'Group by' }).selectOption('stage');
    await shows(
      rowNames(),
      /No stage 1 cluster, 1 addon in trouble .* stage=canary 1 cluster csi-a stage=prod 2 clusters/,
    );
    await page.getByRole('combobox', { name: 'Labels' }).fill('stage=prod');
    await page.getByRole('heading', { name: 'Fleet' }).click();
    await page.keyboard.press('/');
    await page.keyboard.type('csi-c');
    await page.reload();
    await shows(rowNames(), /^stage=prod 1 cluster csi-c$/);
    await page.getByRole('button', { name: 'Ready 1' }).click();
    await page.getByRole('searchbox').fill('odd');
    await page.getByRole('link', { name: 'Clear the filters' }).click();

    await page.getByRole('button', { name: 'Ready 4' }).focus();
    for (const key of ['Tab', 'ArrowDown', 'ArrowRight', 'ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowUp', 'Enter'])
      await page.keyboard.press(key);
    await shows(page.getByRole('heading', { level: 1 }), /^csi-csi-b$/);
    expect(await button('Upgrade').getAttribute('aria-disabled')).toBe('true');
    await shows(page.getByRole('main'), 'Upgrade: Its spec belongs to AddonSet/csi');
    await page.goBack();
    await shows(page.getByRole('heading', { level: 1 }), 'Fleet');
  });

  test('a rollout goes from an approval through a failure to its undo', async () => {
    await open(ui, '/rollouts');
    await shows(page.getByRole('row'), /csi Complete v1 3 of 3/);
    await expectAccessible(page);
    await page.getByRole('link', { name: 'csi' }).click();
    const waves = (soak) => ({ waves: [wave('canary', { soak }), wave('prod', { approval: true })] });
    await set.patch({ rollout: waves('1h'), template: { spec: { version: 'v2', health: { probation: '8s' } } } });
    await shows(waveOf('canary'), /csi-a On probation \ds left/);
    await shows(waveOf('canary'), /Soaking 59m \d\ds left/);
    await set.patch({ rollout: waves('0s') });
    await shows(waveOf('prod'), /Needs approval .* csi-b Waiting v1 csi-c Waiting v1/);

    await button('Approve').click();
    await shows(dialog(), /csi-b prod v1 → v2 csi-c prod v1 → v2 .* - version: v1 \+ version: v2/);
    await shows(dialog(), /on csi-a, from v1 to v2 ConfigMap settings .* - version: is v1 \+ version: is v2/);
    await expectAccessible(page);
    const stale = (await set.status()).revision;
    const health = { probation: '1s', timeout: '10s' };
    await set.template({ version: 'v3', values: { TAG: 'unpullable' }, health, upgrade: { rollback: false } });
    await shows(dialog().getByRole('alert'), 'has changed since you opened this');
    expect(
      await dialog()
        .getByRole('button', { name: `Approve revision ${stale}` })
        .isDisabled(),
    ).toBe(true);
    await page.keyboard.press('Escape');

    await memberOf(set, 'a').passes('v3');
    const { revision } = await set.reaches('WaitingForApproval');
    await shows(region('Status'), `--revision ${revision}`);
    await button('Approve').click();
    await shows(dialog(), `fitout approve addonset/csi --wave prod --revision ${revision} -n fitout-system`);
    await shows(dialog(), /\+ TAG: unpullable .* on csi-a, from v1 to v3/);
    await confirm(`Approve revision ${revision}`);
    await shows(waveOf('prod'), /Halted .* Approved by \S+, .* csi-[bc] Failed/);
    await shows(region('Failed or out of reach'), /csi-[bc] .*(ImagePullBackOff|ErrImagePull)/);
    await expectAccessible(page);
    await waveOf('canary').getByRole('button', { name: 'Show its 1 cluster' }).click();
    await shows(waveOf('canary'), 'csi-a Updated v3');

    await button('Roll back').click();
    await shows(dialog(), /csi-a canary v3 → v2 csi-b prod v3 → v1 csi-c prod v3 → v1/);
    await confirm('Roll back');
    await shows(waveOf('prod'), /Rolled back .* csi-b Returned v1 csi-c Returned v1/);
    await shows(region('Timeline'), /Rolled back .* Halted .* Approved/);
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1', c: 'v1' });
    expect(imageOf(await rig.management.get('Deployment', 'csi-b/driver'))).toBe('driver:fine');

    await open(ui, '/?state=RolledBack');
    // The rollback may reach the second cluster before that has failed too.
    await shows(rowNames(), /^csi-[bc]( csi-c)?$/);
    await region('Rollouts and trouble').getByRole('link', { name: 'csi Rolled back' }).click();
    await button('Upgrade').click();
    await dialog().getByRole('textbox').fill('v4');
    await page.keyboard.press('Enter');
    await shows(dialog(), /approval before prod.* csi-a canary v2 → v4 .*fitout upgrade addonset\/csi --to v4/);
    await confirm('Cancel');
    expect((await set.get()).spec.template.spec.version).toBe('v3');
  });

  test('an addon is upgraded, compared, rolled back, retried, suspended and resumed, and shows no secret', async () => {
    await open(ui, '/addons/fitout-system/web');
    await shows(region('Workloads'), /web Deployment in web 1 of 1 1 available web-/);
    const workflow = await page.getByRole('link', { name: 'Open in Temporal UI' }).getAttribute('href');
    expect(workflow).toBe('http://127.0.0.1:1/namespaces/default/workflows/addon%2Ffitout-system%2Fweb');
    await shows(page.getByRole('main'), 'Roll back: No other revision has passed.');
    await rig.management.apply(secret('login', { 'values.yaml': `PASSWORD: ${PASSWORDS[1]}` }, here));
    await shows(
      region('Revisions'),
      /2 runs v1 Healthy .* - value: "\*\*\* \(before\)" .* Secret web .* \+ password: "\*\*\* \(after\)"/,
    );

    const seen = [await page.content()];
    await button('Upgrade').click();
    await page.keyboard.press('ControlOrMeta+a');
    await page.keyboard.type('v2\n');
    await shows(dialog(), /v1 → v2 .* - (- )?image: app:v1 \+ (- )?image: app:v2/);
    seen.push(await page.content());
    await expectAccessible(page);
    await confirm('Upgrade');
    await web.passes('v2');
    await shows(region('Revisions'), '3 runs v2 Healthy');
    await page.getByRole('combobox', { name: 'Compare revision' }).selectOption('1');
    await page.reload();
    await shows(region('Revisions'), /image: app:v2.*\(before\)/);
    await expectAccessible(page);

    await button('Roll back').click();
    await shows(dialog(), /v2 → v1 .*fitout rollback addon\/web --revision 2 -n fitout-system/);
    await confirm('Roll back');
    await shows(region('Status'), 'Running (RolledBack)');
    for (const [action, outcome] of [
      ['Retry', /Running v2 Phase Running \(Healthy\)/],
      ['Suspend', /Suspended/],
      ['Resume', /Running \(Healthy\)/],
    ]) {
      await button(action).click();
      await confirm(action);
      await shows(region('Status'), outcome);
    }
    expect((await web.get()).spec).toMatchObject({ version: 'v2', suspend: false });
    for (const password of PASSWORDS)
      expect(seen.join() + (await page.content())).not.toMatch(new RegExp(`${password}|${btoa(password)}`));
  });

  test('a read-only user of one namespace sees it all, can do nothing, and is told why', async () => {
    const viewer = await startUi(rig, await userWho(rig, 'viewer', ['get', 'list', 'watch']));
    await open(viewer, '/');
    await shows(page.getByRole('main'), '5 addons on 4 clusters in fitout-system');
    await open(viewer, '/rollouts/fitout-system/csi');
    await shows(waveOf('prod'), /csi-b Ready v1 csi-c Ready v1/);
    await shows(page.getByRole('main'), 'You may not patch addonsets.fitout.dev in fitout-system.');
    await shows(region('Timeline'), /It cannot be read\. .*cannot get resource "secrets"/);
    for (const one of await button('').all()) await one.click({ force: true });
    expect([await button('').count(), await dialog().count()]).toEqual([4, 0]);
    await expectAccessible(page);
    await open(viewer, '/addons/fitout-system/web');
    await shows(region('Revisions'), 'They cannot be compared.');
    await open(viewer, '/addons/elsewhere/web');
    await shows(page.getByRole('main'), 'This console sees only the namespace fitout-system.');
  });

  test('a user who may patch sets and read no Secret still sees what an approval changes', async () => {
    await set.template({ version: 'v5', values: { TAG: 'fine', SIZE: 'large' }, health: { timeout: '2m' } });
    const approver = await startUi(rig, await userWho(rig, 'approver', ['get', 'list', 'watch', 'patch']));
    await memberOf(set, 'a').passes('v5');
    await open(approver, '/rollouts/fitout-system/csi');
    await button('Approve').click();
    await shows(dialog(), /You may not read the set's record.* csi-b prod v1 → v5 .* \+ SIZE: large/);
    await confirm('Approve revision');
    const { approvals } = await set.reaches('Complete', { version: 'v5' });
    expect(approvals.at(-1).by).toBe('system:serviceaccount:fitout-system:approver');
  });

  test('the previews for a set of several addons name those that come and go, and the clusters left alone', async () => {
    await registerClusters(rig, 'mesh', { a: 'all', b: 'all' });
    const part = (name, version) => listed(name, { version, source: inline(configMap(name)) });
    const mesh = await SetHandle.create(rig, 'mesh', { addons: [part('base', 'v1'), part('old', 'v1')] });
    await mesh.reaches('Complete', { version: 'base=v1, old=v1' });
    await mesh.patch({
      addons: [part('base', 'v2'), part('new', 'v1')],
      overrides: [{ clusters: ['mesh-b'], addon: 'base', suspend: true }],
      rollout: { waves: [wave('all', { approval: true })] },
    });
    await open(ui, '/rollouts/fitout-system/mesh');
    await button('Approve').click();
    await shows(
      dialog(),
      /left alone: mesh-b\. It affects 1 cluster .* mesh-a all base v1 → v2, new nothing → v1, old v1 → removed/,
    );
    await confirm('Approve revision');
    await mesh.reaches('Complete', { version: 'base=v2, new=v1' });
    await button('Roll back').click();
    await shows(dialog(), /It affects 1 cluster .* mesh-a all base v2 → v1, new v1 → removed, old nothing → v1/);
    await confirm('Roll back');
    await shows(waveOf('all'), 'mesh-a Returned base v1 old v1');

    await mesh.patch({ overrides: [], addons: [part('base', 'v3'), part('old', 'v1')], rollout: { waves: [] } });
    await mesh.reaches('Complete', { version: 'base=v3, old=v1' });
    const blind = await userWho(rig, 'blind', ['get', 'list', 'watch', 'patch'], {
      resources: ['addons', 'addonsets', 'secrets'],
    });
    await open(await startUi(rig, blind), '/rollouts/fitout-system/mesh');
    await button('Roll back').click();
    await shows(dialog(), /You may not list the TargetClusters.* It affects 2 clusters/);
  });

  test('a long message leaves room for the other clusters, and a command breaks only between its words', async () => {
    await rig.management.apply(namespace('narrow'));
    const lost = (name, cluster) =>
      rig.addon(name, { cluster, source: inline(configMap('a')) }, { namespace: 'narrow' });
    const long = 'far-'.repeat(14);
    const addons = await Promise.all([lost('n1'), lost('n2', `${long}1`), lost('n3', `${long}2`), lost('n4')]);
    await Promise.all(addons.map((addon) => addon.reaches('InvalidConfig')));
    const messages = [
      'All objects are healthy. On probation until 2030-01-01T00:00:00Z.',
      'It has failed. '.repeat(30),
    ];
    await open(
      await startUi(rig, await userWho(rig, 'narrow', ['get', 'list', 'watch'], { namespace: 'narrow' })),
      '/',
    );
    await shows(rowNames(), /n1/);
    const widths = await page.locator('.transposed td .muted').evaluateAll((all, [short, wordy]) => {
      for (const one of all) one.textContent = one.closest('tr').innerText.match(/^n[14]/) ? short : wordy;
      return all.map((one) => one.offsetWidth);
    }, messages);
    expect(Math.min(...widths)).toBeGreaterThan(240);
    await expectAccessible(page);

    await open(ui, '/');
    await page.getByRole('link', { name: /^web on/ }).click();
    await button('Retry').click();
    const brokenWords = await dialog()
      .locator('.command code')
      .evaluate((code) => {
        const broken = new Set();
        for (let width = 150; width < 400; width += 5) {
          Object.assign(code.style, { flex: 'none', width: `${width}px` });
          const texts = code.ownerDocument.createTreeWalker(code, 4);
          for (let text; (text = texts.nextNode());)
            for (const { 0: word, index } of text.data.matchAll(/\S+/g)) {
              const range = code.ownerDocument.createRange();
              range.setStart(text, index);
              range.setEnd(text, index + word.length);
              if (range.getClientRects().length > 1) broken.add(word);
            }
        }
        return [...broken];
      });
    expect(brokenWords).toEqual([]);
    await Promise.all(addons.map(({ name }) => rig.management.delete('Addon', `narrow/${name}`)));
  });

  test('says when there is nothing, or nothing that the user may see', async () => {
    await rig.management.apply(namespace('bare'));
    await open(await startUi(rig, undefined, ['--port', '0', '-n', 'bare']), '/');
    await shows(page.getByRole('heading'), 'There are no addons in bare yet');
    await open(await startUi(rig, await userWho(rig, 'nobody', ['create'], { namespace: 'bare' })), '/');
    await shows(page.getByRole('heading'), 'You may not see the Addons in bare');
    await expectAccessible(page);
  });

  test('says that it is stale while the cluster, the console or the operator is away, and catches up', async () => {
    const proxy = await startProxy(rig, rig.management);
    const own = await startUi(rig, proxy.kubeconfig);
    await open(own, '/addons/fitout-system/web');
    const liveness = page.getByRole('banner').getByRole('status');
    await shows(liveness, 'Live');
    await proxy.stop();
    await shows(page.getByRole('alert'), 'This page is stale. Cannot reach the management cluster');
    await shows(page.getByRole('main'), /The cluster is out of reach.* Running v2/);
    await expectAccessible(page);
    await web.patch({ version: 'v3' });
    await proxy.start();
    await shows(region('Status'), 'Running v3');
    await shows(liveness, 'Live');

    await own.stop();
    await shows(page.getByRole('alert'), 'fitout ui has not answered since');
    const again = await startUi(rig, undefined, ['--port', own.port]);
    await shows(page.getByRole('alert'), 'Open the address that it printed');
    await page.goto(page.url() + new URL(again.url).hash);
    await shows(liveness, 'Live');

    await rig.operator.stop('SIGKILL');
    const spec = { renewTime: '2020-01-01T00:00:00.000000Z' };
    await rig.management.patch({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' }, 'fitout-system/fitout', {
      spec,
    });
    await shows(page.getByRole('alert'), /No workflow has run since .* no starter is running/);
    await eventually(async () => expect(await button('Retry').getAttribute('aria-disabled')).toBe('false'));
  });
});
