import { readFileSync } from 'node:fs';

/** napi-rs's name for this platform, such as `linux-x64-gnu`. */
export function platformName(): string {
  const { platform, arch } = process;
  if (platform !== 'linux') return `${platform}-${arch}${platform === 'win32' ? '-msvc' : ''}`;
  return `linux-${arch}-${usesMusl() ? 'musl' : 'gnu'}`;
}

/** Checks which C library this process has loaded, since a system may have both. `process.report` would be slower. */
function usesMusl(): boolean {
  try {
    return /\/ld-musl-|-linux-musl\/libc\.so/.test(readFileSync('/proc/self/maps', 'latin1'));
  } catch {
    return false;
  }
}
