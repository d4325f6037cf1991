// Sends files to the server, a few at a time. Whatever happens to one, it gets an entry and the rest go on.
import { withoutPictures } from "../view/batch.js";
import { button, counted } from "../view/dom.js";
import { access, call } from "./api.js";
import { passedOver } from "./files.js";
import { shelf } from "./shelf.js";

const AT_ONCE = 3;
const failure = (file, error) => ({ file, error, seals: [], pages: 0 });
const sameFinding = (a, b) => ["page", "box", "decision", "impression"].every((field) => String(a[field]) === String(b[field]));

export class Intake {
  #batch;
  #status;
  #files = new Map(); // by id; after a reload they are on the shelf alone
  #waiting = new Map(); // id → name
  #sending = new Set();
  #picturing = new Map();
  #calls = new AbortController();
  #lastId = 0;
  #notes = new Set();

  constructor(batch, status) {
    [this.#batch, this.#status] = [batch, status];
  }

  async restore() {
    for (const { id, name, result } of await shelf.entries().catch(() => [])) {
      if (result) this.#batch.set(id, result);
      else this.#waiting.set(id, name);
    }
  }

  /** For a new key, which may not see what the last one could. */
  restart() {
    this.#abort();
    for (const { id, result } of this.#batch.entries.values()) this.#batch.set(id, withoutPictures(result));
    this.#advance();
  }

  add(found) {
    const entries = found.filter((one) => !passedOver(one)).map((one) => ({ ...one, id: (this.#lastId = Math.max(this.#lastId + 1, 1000 * Date.now())) }));
    this.#notes.clear();
    if (entries.length < found.length) this.#notes.add(`Passed over ${counted(found.length - entries.length, "file")} of other kinds.`);
    else if (!found.length) this.#notes.add("There was no file in that.");
    this.#keep(shelf.putEntries(entries.map(({ id, name }) => ({ id, name }))));
    for (const { id, name, file, error } of entries) {
      if (error) this.#settle(id, failure(name, error));
      else {
        this.#files.set(id, file);
        this.#waiting.set(id, name);
        if (file.size <= access.max_body) this.#keep(shelf.putFile(id, file));
      }
    }
    this.#advance();
  }

  again(entries) {
    for (const { id, result } of entries) this.#waiting.set(id, result.file);
    this.#advance();
  }

  clear() {
    this.#abort();
    this.#keep(shelf.remove([...this.#batch.entries.keys(), ...this.#waiting.keys()]));
    for (const held of [this.#files, this.#waiting, this.#notes]) held.clear();
    this.#advance();
    this.#batch.clear();
  }

  async fileOf(id) {
    const file = this.#files.get(id) ?? (await shelf.file(id));
    if (!file) throw new Error("the browser no longer has this file: drop it again");
    return file;
  }

  /** Fetches the pictures of a result that has none. The result stays as it was decided, even if the gallery has changed. */
  picture({ id, result }) {
    const fetched = async () => {
      const fresh = await this.#identify(id, this.#calls.signal);
      const seals = result.seals.map((seal) => {
        const same = fresh.seals.find((other) => sameFinding(seal, other));
        return { ...seal, evidence: same?.evidence, cutout: same?.cutout, outdated: !same };
      });
      if (this.#batch.entries.get(id)?.result === result) this.#batch.set(id, { ...result, seals, previews: fresh.previews });
    };
    if (!this.#picturing.has(result)) this.#picturing.set(result, fetched().finally(() => this.#picturing.delete(result)));
    return this.#picturing.get(result);
  }

  #abort() {
    this.#calls.abort();
    [this.#calls, this.#sending] = [new AbortController(), new Set()];
  }

  async #identify(id, signal) {
    const query = access.role === "client" ? { previews: true } : { evidence: true };
    return call("POST", "identify", { query, file: await this.fileOf(id), signal });
  }

  #advance() {
    for (const [id, name] of access.role ? this.#waiting : []) {
      if (this.#sending.size === AT_ONCE) break;
      if (!this.#sending.has(id)) this.#send(id, name);
    }
    this.#tell();
  }

  async #send(id, name) {
    const { signal } = this.#calls;
    this.#sending.add(id);
    // A request that is lost on a second try must not take the first one's seals with it.
    const before = this.#batch.entries.get(id)?.result;
    const result = await this.#identify(id, signal).catch((error) => ({ ...(before ?? failure(name)), error: error.message }));
    if (signal.aborted) return;
    this.#sending.delete(id);
    this.#settle(id, { ...result, file: name });
    this.#advance();
  }

  #settle(id, result) {
    this.#waiting.delete(id);
    this.#batch.set(id, result);
    this.#keep(shelf.putEntries([{ id, name: result.file, result: withoutPictures(result) }]));
  }

  #stop = button("Stop", () => {
    this.#abort();
    for (const [id, name] of this.#waiting) this.#settle(id, this.#batch.entries.get(id)?.result ?? failure(name, "stopped before it was read"));
    this.#tell();
  });

  #progress = document.createTextNode("");

  #tell() {
    const text = [this.#waiting.size && `Reading: ${counted(this.#waiting.size, "file")} to go.`, ...this.#notes].filter(Boolean).join(" ");
    this.#progress.data = `${text} `;
    // The button stays in place while files finish, or a click could miss it.
    if (!this.#waiting.size) this.#status.tell(text);
    else if (!this.#stop.isConnected) this.#status.tell(this.#progress, this.#stop);
  }

  #keep(storing) {
    storing.catch(() => {
      this.#notes.add("This browser could not store the whole batch: download the results before you reload.");
      this.#tell();
    });
  }
}
