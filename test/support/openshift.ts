import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readManifests } from '../../src/render/manifests.js';
import { readCorpus } from './corpus.js';

export const CLUSTER_OPERATOR = { apiVersion: 'config.openshift.io/v1', kind: 'ClusterOperator' };
export const CONTROL_PLANE = { apiVersion: 'hypershift.openshift.io/v1beta1', kind: 'HostedControlPlane' };
export const STORAGE = { apiVersion: 'operator.openshift.io/v1', kind: 'Storage' };

const objectsIn = (name, content) => readManifests({ name, content }).map(({ object }) => object);

export const realCrd = (plural) => objectsIn(plural, readCorpus(`openshift/${plural}.crd.yaml`))[0];

export const realAsset = (driver) => readCorpus(`openshift/cso-hypershift-${driver}-deployment.yaml`);

export const example = (path) => objectsIn(path, readFileSync(join(import.meta.dirname, '../../examples', path)));

/** With the least that the real CRD accepts. */
export const controlPlane = (namespace, spec, name = 'hosted') => ({
  ...CONTROL_PLANE,
  metadata: { name, namespace },
  spec: {
    dns: { baseDomain: 'example.com' },
    etcd: { managementType: 'Managed', managed: { storage: { type: 'PersistentVolume' } } },
    infraID: namespace,
    issuerURL: 'https://issuer.example.com',
    platform: { type: 'None' },
    pullSecret: { name: 'pull' },
    releaseImage: 'release:1',
    sshKey: { name: 'ssh' },
    services: ['APIServer', 'OAuthServer', 'Konnectivity', 'Ignition'].map((service) => ({
      service,
      servicePublishingStrategy: { type: 'Route' },
    })),
    ...spec,
  },
});

/** Each condition as `True` or `False`, followed by its reason. */
export const verdicts = (status) =>
  Object.fromEntries((status?.conditions ?? []).map(({ type, status, reason }) => [type, `${status} ${reason}`]));

export const conditionOf = (status, wanted) => status.conditions.find(({ type }) => type === wanted);

/** The kubelet leaves a running pod alone, so this lasts until it is undone. */
export function setReady(kube, pod, ready) {
  const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: '2020-01-01T00:00:00Z' }];
  return kube.patch('Pod', pod, { status: { conditions } }, { subresource: 'status' });
}
