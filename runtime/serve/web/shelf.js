// The batch in this browser's storage, so that a reload loses nothing. It never holds a template.

let opening;

const settled = (request, event = "onsuccess") => new Promise((resolve, reject) => {
  request[event] = () => resolve(request.result);
  request.onerror = request.onabort = () => reject(request.error ?? new Error("the browser's storage failed"));
});

async function using(name, mode, action) {
  opening ??= settled(Object.assign(indexedDB.open("sealmatch"), {
    onupgradeneeded: ({ target }) => ["entries", "files"].forEach((store) => target.result.createObjectStore(store)),
  }));
  const transaction = (await opening).transaction(name, mode);
  const request = action(transaction.objectStore(name));
  await settled(transaction, "oncomplete");
  return request?.result;
}

export const shelf = {
  /** Each is { id, name, result }, without a result until the file has been read. */
  entries: () => using("entries", "readonly", (store) => store.getAll()),
  putEntries: (entries) => using("entries", "readwrite", (store) => entries.forEach((entry) => store.put(entry, entry.id))),
  file: (id) => using("files", "readonly", (store) => store.get(id)),
  putFile: (id, file) => using("files", "readwrite", (store) => store.put(file, id)),
  remove: (ids) => Promise.all(["entries", "files"].map((name) => using(name, "readwrite", (store) => ids.forEach((id) => store.delete(id))))),
};
