// Real Temporal and Kubernetes servers on loopback, for `fitout dev`, the tests and the benchmarks.
//
// - programs.ts finds the servers' programs. install.ts and micromamba.ts install missing ones from conda-forge.
// - temporal.ts and cluster.ts start the servers. control-plane.ts has the flags, and cluster-files.ts the keys.
// - operator.ts installs the CRDs and starts the built operator.
// - process.ts runs a program that cannot outlive its parent, and server-group.ts waits for servers to be ready.
// - simulator/ plays the kubelet and the node lifecycle controller, so pods have a status although no container runs.
//   Begin with simulator/simulator.ts.
export { applyObjects } from './apply.js';
export { startCluster, type Cluster } from './cluster.js';
export { FITOUT, installCrds, sandboxEnv, startOperator } from './operator.js';
export { describeExit } from './process.js';
export { ensurePrograms, type Programs } from './programs.js';
export { startTemporal, type TemporalServer } from './temporal.js';
