// What the scripted model says and does, turn by turn. Only the model is scripted: every call runs for real.

export interface Turn {
  text: string;
  calls?: [tool: string, input: object][];
}

export const script: Turn[] = [
  { text: 'First, what fails?', calls: [['bash', { command: 'npm test' }]] },
  {
    text: 'The discount is wrong. Where is cartTotal?',
    calls: [
      ['glob', { pattern: '*.js' }],
      ['grep', { pattern: 'function cartTotal', output_mode: 'content' }],
    ],
  },
  { text: 'Reading it.', calls: [['read', { file_path: 'src/cart.js' }]] },
  {
    text: 'It takes the percentage for cents.',
    calls: [
      [
        'edit',
        {
          file_path: 'src/cart.js',
          old_string: 'return subtotal - discountPercent;',
          new_string: 'return Math.round(subtotal * (1 - discountPercent / 100));',
        },
      ],
    ],
  },
  { text: 'Testing again.', calls: [['bash', { command: 'npm test' }]] },
  { text: 'cartTotal now takes off a percentage.' },
];
