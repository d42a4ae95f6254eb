// The platforms that have a package in npm/.

/** Rust's target for each. */
export const TARGETS = {
  'linux-x64-gnu': 'x86_64-unknown-linux-gnu',
  'linux-x64-musl': 'x86_64-unknown-linux-musl',
  'linux-arm64-gnu': 'aarch64-unknown-linux-gnu',
  'linux-arm64-musl': 'aarch64-unknown-linux-musl',
  'darwin-x64': 'x86_64-apple-darwin',
  'darwin-arm64': 'aarch64-apple-darwin',
  'win32-x64-msvc': 'x86_64-pc-windows-msvc',
};

export const PLATFORMS = Object.keys(TARGETS);
export const OLDEST_GLIBC = '2.17';

/**
 * The names of a platform's binaries. Windows has no supervisor.
 * @param {string} platform
 * @returns {{ addon: string, documentParser: string, supervisor?: string }}
 */
export function binaryNames(platform) {
  const addon = `haft.${platform}.node`;
  if (platform.startsWith('win32')) return { addon, documentParser: 'haft-document-parser.exe' };
  return { addon, documentParser: 'haft-document-parser', supervisor: 'haft-supervisor' };
}
