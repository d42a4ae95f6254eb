export default {
  serverExternalPackages: ['@haft/tools'],
  // The two below serve the trial alone.
  output: 'standalone',
  outputFileTracingRoot: import.meta.dirname,
};
