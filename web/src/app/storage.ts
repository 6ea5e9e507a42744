// A browser may block or fill its storage, and a sandboxed frame has none. Pages work without it.

export function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
