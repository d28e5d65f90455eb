/** Returns the id that `sessionStorage` has under `storageKey`, after generating one if there is none. */
export function getOrCreateStoredId(storageKey: string): string {
  // `crypto.randomUUID` needs HTTPS, which a phone on the developer's network does not have.
  const id = sessionStorage.getItem(storageKey) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(storageKey, id);
  return id;
}
