// The memory and descriptors of this process, of its one supervisor, and of the supervisor's workers ("keepers").
// It needs Linux and `--expose-gc`.

import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

/** @param {number | string} pid @param {string} field */
function statusField(pid, field) {
  try {
    return Number.parseInt(readFileSync(`/proc/${pid}/status`, 'latin1').split(`\n${field}:`)[1], 10);
  } catch {
    return Number.NaN;
  }
}

/** @param {number | string} parent */
const childrenOf = (parent) =>
  readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && statusField(pid, 'PPid') === Number(parent));

/** The most memory that this process has ever held. */
export const peakBytes = () => statusField('self', 'VmHWM') * 1024;

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

export async function usage() {
  globalThis.gc();
  await setTimeout(300);
  // Finalizers have run by now.
  globalThis.gc();
  const { heapUsed: scriptBytes, rss: hostBytes } = process.memoryUsage();
  const [supervisor] = childrenOf(process.pid);
  const keepers = childrenOf(supervisor);
  const processes = [supervisor, ...keepers];
  return {
    hostDescriptors: readdirSync('/proc/self/fd').length,
    supervisorDescriptors: sum(processes.map((pid) => readdirSync(`/proc/${pid}/fd`).length)),
    keepers: keepers.length,
    scriptBytes,
    hostBytes,
    supervisorBytes: sum(processes.map((pid) => statusField(pid, 'RssAnon'))) * 1024,
  };
}
