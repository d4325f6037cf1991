// What a person dropped or chose, as a list of { name, file }, or { name, error } for what cannot be read.
import { settings } from "../view/dom.js";

const hidden = (name) => name.startsWith(".") || name === "__MACOSX";
const inOrder = (found) => found.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));

/** Whether a file of a folder is surely no scan. One given by itself, or of an unknown kind, always gets an entry. */
export function passedOver({ name, file }) {
  const [last, ...folders] = name.toLowerCase().split("/").reverse();
  if (!file || !folders.length || settings.suffixes.some((suffix) => last.endsWith(suffix))) return false;
  return [...settings.systemFiles, "desktop.ini"].includes(last) || /^(text|audio|video)\/|json|xml/.test(file.type);
}

export function chosen(input) {
  const found = [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
  input.value = ""; // Or the same file could not be chosen again.
  return inOrder(found.filter(({ name }) => !name.split("/").slice(1).some(hidden)));
}

export async function dropped(transfer) {
  // The items are gone once the event has been handled, so all are taken first.
  const items = [...transfer.items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = await Promise.all(items.map(([entry, file]) => (entry?.isDirectory ? walk(entry) : { name: file.name, file })));
  return inOrder(found.flat());
}

async function walk(entry) {
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return [{ name, file: await new Promise(entry.file.bind(entry)) }];
    const [reader, children] = [entry.createReader(), []];
    for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) children.push(...some);
    return (await Promise.all(children.filter((child) => !hidden(child.name)).map(walk))).flat();
  } catch (error) {
    return [{ name, error: `it cannot be read (${error.message})` }];
  }
}
