// How a `deny` decision becomes the error that the call returns.

import type { Refusal } from '../binding/call.js';
import type { Gate, Resolution } from './types.js';

/** The `reason` of a `denied` result that comes from the gate or from an approval. */
type DenialReason = 'gate-denied' | 'gate-failed' | 'approval-required' | 'approval-unavailable';

/** A registered symbol, because the presets' bundle has its own copy of this module. */
const ERROR_REASON = Symbol.for('haft.errorReason');

/** A decision's own `reason` is free text for the model, so the error's stable `reason` has a key of its own. */
type Denial = Extract<Resolution, { action: 'deny' }> & { [ERROR_REASON]?: DenialReason };

/** A denial that Haft makes itself. The model reads `explanation`. */
export function deny(reason: DenialReason, explanation: string): Denial {
  return { action: 'deny', reason: explanation, [ERROR_REASON]: reason };
}

export function refusalFor(denial: Denial): Refusal {
  let cause = 'The call was not allowed';
  if (typeof denial.reason === 'string' && denial.reason !== '') {
    cause += `: ${denial.reason.toWellFormed().replace(/[.\s]$/, '')}`;
  }
  return {
    code: 'denied',
    reason: denial[ERROR_REASON] ?? 'gate-denied',
    cause,
    next: 'Do not repeat it; try another way, or ask the user',
  };
}

/** Turns `suspend` into `deny`. Only a workspace has `resolve()`, so without one a suspended call would never end. */
export function denyingSuspensions<Context>(gate: Gate<Context>): Gate<Context> {
  return async (intent) => {
    const decision = await gate(intent);
    if (decision?.action !== 'suspend') return decision;
    return deny(
      'approval-unavailable',
      'it needs an approval, and this tool has no workspace through which to give one',
    );
  };
}
