import { invalid } from '../../api/fault.js';
import { TARGET_CLUSTERS } from '../../api/target-cluster.js';
import type { Target } from '../../kinds/kind.js';
import type { TargetClusters } from '../../kinds/target-cluster.js';
import type { Reader } from '../../kube/reader.js';
import { accessTo, credentialsFrom } from './credentials.js';
import { CLUSTER_CREDENTIALS, CLUSTERS, type Platform } from './platform.js';

/** Resolves a `clusterName`: to TKEStack's Cluster where that kind is served, and otherwise to a TargetCluster. */
export class Clusters {
  constructor(
    private readonly platform: Platform,
    private readonly targets: TargetClusters,
  ) {}

  async find(name: string, reader: Reader): Promise<Target> {
    const { platform, targets } = this;
    if (!(await platform.serves(CLUSTERS))) return targets.find({ namespace: targets.operatorNamespace, name }, reader);

    const cluster = await platform.get(CLUSTERS, name, reader);
    if (!cluster) throw invalid('ClusterNotFound', `Cluster ${name} does not exist.`);
    const { server, credentialName } = accessTo(cluster);
    const wanted = credentialName ?? (await platform.credentialOf(name));
    if (wanted === undefined) throw invalid('CredentialsNotFound', `Cluster ${name} has no ClusterCredential.`);
    const credential = await platform.get(CLUSTER_CREDENTIALS, wanted, reader);
    if (!credential)
      throw invalid('CredentialsNotFound', `Cluster ${name}: ClusterCredential ${wanted} does not exist.`);

    const credentials = credentialsFrom(credential, server);
    // Says why, when the certificate is then not trusted.
    const title = credentials.ca ? `cluster ${name}` : `cluster ${name} (ClusterCredential ${wanted} has no caCert)`;
    const facts = { name, labels: cluster.metadata.labels ?? {}, values: {} };
    return { ...targets.connections.remote(title, credentials, true), placeholders: facts };
  }

  async exists(name: string, reader: Reader): Promise<boolean> {
    const cluster = (await this.platform.serves(CLUSTERS))
      ? await this.platform.get(CLUSTERS, name, reader)
      : await reader.get(TARGET_CLUSTERS, { namespace: this.targets.operatorNamespace, name });
    return cluster !== undefined;
  }
}
