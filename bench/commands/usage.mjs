// What this process, its one supervisor and the keepers hold. It needs Linux and glibc.

import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

/** @param {number | string} pid @param {string} field */
function status(pid, field) {
  try {
    return Number.parseInt(readFileSync(`/proc/${pid}/status`, 'latin1').split(`\n${field}:`)[1], 10);
  } catch {
    return Number.NaN;
  }
}

/** @param {number | string} parent */
const childrenOf = (parent) =>
  readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && status(pid, 'PPid') === Number(parent));

/** The most memory that this process has ever held. */
export const peakBytes = () => status('self', 'VmHWM') * 1024;

/**
 * The variables under which `usage` works. Resident memory comes and goes by megabytes, with V8's heap and with what
 * glibc keeps after a `free`, so it shows only a leak of large blocks. With these, the small ones lie in one mapping.
 */
export const MEASURABLE = {
  NODE_OPTIONS: '--expose-gc --jitless',
  GLIBC_TUNABLES: 'glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=4096:glibc.malloc.tcache_count=0',
};

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

function allocatedBytes() {
  const [, kilobytes] = readFileSync('/proc/self/smaps', 'latin1').match(/\[heap\].*?\nRss: +(\d+)/s);
  return kilobytes * 1024;
}

export async function usage() {
  globalThis.gc();
  await setTimeout(300);
  // Finalizers have run by now.
  globalThis.gc();
  const { heapUsed: scriptBytes, rss: hostBytes } = process.memoryUsage();
  const smallBlockBytes = allocatedBytes();
  const [supervisor] = childrenOf(process.pid);
  const keepers = childrenOf(supervisor);
  const processes = [supervisor, ...keepers];
  return {
    hostDescriptors: readdirSync('/proc/self/fd').length,
    supervisorDescriptors: sum(processes.map((pid) => readdirSync(`/proc/${pid}/fd`).length)),
    keepers: keepers.length,
    scriptBytes,
    smallBlockBytes,
    hostBytes,
    supervisorBytes: sum(processes.map((pid) => status(pid, 'RssAnon'))) * 1024,
  };
}
