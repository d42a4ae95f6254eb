// The Lark parser, installed from PyPI on first use.

import { existsSync } from 'node:fs';
import { output } from './program.ts';
import { repository } from './project.ts';

const PYTHONPATH = `${repository}/__test__/node_modules/.cache/python`;

/** Whether the grammar accepts each text. */
export function larkAccepts(grammar, texts) {
  if (!existsSync(`${PYTHONPATH}/lark`))
    output('python3', ['-m', 'pip', 'install', '--target', PYTHONPATH, 'lark==1.2.2']);
  const program = `import json, sys, lark
grammar, texts = json.load(sys.stdin)
parser = lark.Lark(grammar, parser='lalr')
def accepts(text):
    try: return bool(parser.parse(text))
    except lark.LarkError: return False
print(json.dumps([accepts(text) for text in texts]))`;
  const options = { input: JSON.stringify([grammar, texts]), env: { ...process.env, PYTHONPATH } };
  return JSON.parse(output('python3', ['-c', program], options));
}
