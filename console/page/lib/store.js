// State that lives outside the component tree, and re-renders the components that read it.

import { useLayoutEffect, useState } from "preact/hooks";

/**
 * @template T
 * @param {T} value
 */
export function createStore(value) {
  /** @type {Set<() => void>} */
  const listeners = new Set();
  return {
    get: () => value,
    /** @param {T} newValue */
    set(newValue) {
      value = newValue;
      for (const listener of listeners) listener();
    },
    useValue() {
      const [, setRenderedValue] = useState(() => value);
      useLayoutEffect(() => {
        const listener = () => setRenderedValue(() => value);
        listeners.add(listener);
        listener();
        return () => void listeners.delete(listener);
      }, []);
      return value;
    },
  };
}
