// What this process and its one supervisor hold. It needs Linux and `--expose-gc`.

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

export async function usage() {
  globalThis.gc();
  // The last command's keeper ends just after its result.
  await setTimeout(300);
  // Finalizers have run by now. The room that V8 keeps spare comes and goes by megabytes, and is no leak.
  globalThis.gc();
  const { heapTotal, heapUsed } = process.memoryUsage();
  const [supervisor] = childrenOf(process.pid);
  return {
    hostDescriptors: readdirSync('/proc/self/fd').length,
    supervisorDescriptors: readdirSync(`/proc/${supervisor}/fd`).length,
    keepers: childrenOf(supervisor).length,
    hostBytes: status('self', 'RssAnon') * 1024 - (heapTotal - heapUsed),
    supervisorBytes: status(supervisor, 'RssAnon') * 1024,
  };
}
