// Runs callbacks when the event loop has nothing left to do, through one listener for the whole process.

const callbacks = new Set<() => void>();

function runCallbacks(): void {
  for (const callback of [...callbacks]) callback();
}

/** Returns the function that removes `callback` again. Waiting for it does not keep the process alive. */
export function onBeforeExit(callback: () => void): () => void {
  if (callbacks.size === 0) process.on('beforeExit', runCallbacks);
  callbacks.add(callback);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) process.off('beforeExit', runCallbacks);
  };
}
