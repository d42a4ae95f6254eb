// Random conversations that the AI SDK of the given version accepts.

export const user = (content) => ({ role: 'user', content });
export const assistant = (content) => ({ role: 'assistant', content });
export const call = (toolCallId, more = {}) => ({
  type: 'tool-call',
  toolCallId,
  toolName: 'probe',
  input: {},
  ...more,
});
export const result = (toolCallId, output) => ({ type: 'tool-result', toolCallId, toolName: 'probe', output });
export const toolMessage = (...content) => ({ role: 'tool', content });
/** A call and its result. */
export const exchange = (id, value) => [assistant([call(id)]), toolMessage(result(id, { type: 'text', value }))];

export function randomHistory(random, version, image) {
  let count = 0;
  const words = (most) => random.pick(['word ', 'é🧀', '"\n', '\ud800']).repeat(1 + random.below(most));
  const size = () => random.pick([5, 5, 300, 3_000, 40_000]);
  const data = image.toString('base64');
  const picture = {
    5: { type: 'media', mediaType: 'image/png', data },
    6: { type: 'image-data', mediaType: 'image/png', data },
    7: { type: 'file', mediaType: 'image/png', data: { type: 'data', data } },
  }[version];
  const output = () =>
    random.pick([
      () => ({ type: random.pick(['text', 'error-text']), value: words(size()) }),
      () => ({ type: random.pick(['json', 'error-json']), value: { out: words(size()), code: 1 } }),
      () => ({ type: 'json', value: Array(random.below(2_000)).fill(7) }),
      () => ({ type: 'content', value: [{ type: 'text', text: words(size()) }, picture] }),
    ])();
  const reasoning = () => ({ type: 'reasoning', text: words(100), providerOptions: { anthropic: { signature: 's' } } });

  /** One step of tool calls. With approvals left pending, the calls have no results, and the SDK must run them. */
  function step(leavesApprovalsPending) {
    const ids = [0, ...random.times(2, () => 0)].map(() => `c${count++}`);
    const asked = ids.filter(() => version > 5 && (leavesApprovalsPending || random.chance(25)));
    const hosted = random.chance(30) && `h${count++}`;
    const isLate = version > 5 && !leavesApprovalsPending && random.chance(50);
    const found = hosted ? [result(hosted, { type: 'json', value: [words(100)] })] : [];
    const responses = asked.map((id) => ({ type: 'tool-approval-response', approvalId: `a${id}`, approved: true }));
    const results = leavesApprovalsPending ? [] : ids.map((id) => result(id, output()));
    return [
      assistant([
        ...random.times(1, reasoning),
        ...(hosted ? [call(hosted, { providerExecuted: true }), ...(isLate ? [] : found)] : []),
        ...ids.map((id) => call(id)),
        ...asked.map((id) => ({ type: 'tool-approval-request', approvalId: `a${id}`, toolCallId: id })),
      ]),
      ...(asked.length > 0 ? [toolMessage(...responses)] : []),
      ...(random.chance(50) || leavesApprovalsPending
        ? results.map((one) => toolMessage(one))
        : [toolMessage(...results)]),
      ...(hosted && isLate ? [assistant([...found, { type: 'text', text: 'Found.' }])] : []),
    ];
  }

  const question = () =>
    user(random.chance(75) ? words(1_500) : [{ type: 'file', mediaType: 'image/png', data: new Uint8Array(image) }]);
  const steps = () => random.times(3, () => step(false)).flat();
  return [
    ...random.times(2, () => ({ role: 'system', content: words(50) })),
    ...random.times(6, () => [question(), ...steps(), assistant(words(800))]).flat(),
    question(),
    ...steps(),
    ...(version > 5 && random.chance(25) ? step(true) : []),
  ];
}
