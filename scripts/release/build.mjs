import { compile } from '../compile.mjs';
import { OLDEST_GLIBC, TARGETS } from '../platforms.mjs';
import { run } from '../run.mjs';

/**
 * Builds binaries that need as little as possible from the user's system. On Linux, Zig links them against an old glibc or musl.
 * @param {string} name `root`, or a platform.
 * @param {string} folder Takes the binaries.
 */
export function build(name, folder) {
  if (name === 'root') {
    run(process.execPath, ['scripts/setup.mjs']);
    return;
  }
  const target = name.endsWith('-gnu') ? `${TARGETS[name]}.${OLDEST_GLIBC}` : TARGETS[name];
  const command = [name.startsWith('linux') ? 'zigbuild' : 'build', '--locked', '--target', target];
  const flags = [
    // Link-time optimisation would otherwise copy mid-sized functions into all their callers. `#[inline]` still holds.
    '-C llvm-args=-inline-threshold=50',
    // An addon must share the host's musl, and should not need Visual C++'s runtime to be installed.
    ...(name.endsWith('-musl') ? ['-C target-feature=-crt-static'] : []),
    ...(name.endsWith('-msvc') ? ['-C target-feature=+crt-static'] : []),
  ];
  const env = {
    // Slow to build, but it drops what is unused or repeated, and the package has a size to keep to.
    CARGO_PROFILE_RELEASE_LTO: 'fat',
    CARGO_PROFILE_RELEASE_CODEGEN_UNITS: '1',
    RUSTFLAGS: flags.join(' '),
    ...(name.startsWith('darwin') && { MACOSX_DEPLOYMENT_TARGET: '11.0' }),
  };
  compile(name, folder, { command, env });
}
