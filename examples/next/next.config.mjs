// The package loads a native addon, so it must stay out of the bundle.
export default { serverExternalPackages: ['@haft/tools'] };
