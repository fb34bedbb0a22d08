import { Command } from 'commander';

export function crdsCommand(): Command {
  return new Command('crds')
    .description('print the CRDs, for "kubectl apply --server-side -f -"')
    .option('--tke', "add TKEStack's CSIOperator and LogAgent, for a cluster that is not TKE")
    .action(async (options: { tke?: boolean }) => {
      const [{ definitions }, { toYaml }] = await Promise.all([
        import('../operator/definitions.js'),
        import('./yaml.js'),
      ]);
      process.stdout.write(toYaml(definitions(options)));
    });
}
