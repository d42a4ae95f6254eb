import { addon } from '../binding/native.js';
import type { RuleOptions } from '../generated/types.js';
import { asOptions, blamingOptions, optionsJson } from '../options.js';
import type { Decision, Intent } from './types.js';

/** A gate made of lists of tools and commands. Throws a `TypeError` that names a wrong entry. */
export function rules(
  options: RuleOptions,
): (intent: Pick<Intent, 'tool' | 'toolName' | 'readOnly' | 'commands'>) => Decision {
  const json = optionsJson(asOptions(options));
  const native = blamingOptions(() => new (addon().NativeRules)(json));
  return ({ tool, toolName, readOnly, commands }) =>
    JSON.parse(native.decide(JSON.stringify({ tool, toolName, readOnly, commands })));
}
