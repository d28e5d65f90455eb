// A value that lives outside React, and that components can follow.

/**
 * @template T
 * @param {T} value
 */
export function createStore(value) {
  /** @type {Set<() => void>} */
  const listeners = new Set();
  /** @param {() => void} listener */
  const subscribe = (listener) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  return {
    /** @param {(value: T) => T} change */
    update(change) {
      value = change(value);
      listeners.forEach((listener) => listener());
    },
    useValue: () => React.useSyncExternalStore(subscribe, () => value),
  };
}
