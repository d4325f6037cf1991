// A batch: its files' results, the rows that a clerk goes through, and the verdicts on them.

/** In the order in which they need a person. */
export const KINDS = ["review", "failed", "unknown", "no seal", "match"];

export class Batch extends EventTarget {
  entries = new Map(); // id → { id, result, rows }
  #prefix;
  #frame = 0;
  #verdicts = new Map(); // what has been read or written, so that a browser without storage still works

  constructor(name) {
    super();
    this.#prefix = `sealmatch/${name}/`;
    addEventListener("storage", () => { // Another tab has given a verdict.
      this.#verdicts.clear();
      this.changed();
    });
  }

  /** Listeners hear of it once a frame, however fast results come. */
  changed() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.dispatchEvent(new Event("change"));
    });
  }

  /** A row for each seal, and one for a file that failed or has none. */
  set(id, result) {
    const entry = { id, result };
    const row = (kind, place, seal) => ({ id: `${id}/${place}`, kind, entry, seal });
    // A verdict belongs to a place on a page, so it stays with its seal if the file is read again.
    entry.rows = result.seals.map((seal) => row(seal.decision, `${seal.page}/${seal.box}`, seal));
    if (result.error || !entry.rows.length) entry.rows.push(row(result.error ? "failed" : "no seal", "file"));
    this.entries.set(id, entry);
    this.changed();
  }

  rows() {
    const rows = [...this.entries.values()].flatMap((entry) => entry.rows);
    return KINDS.flatMap((kind) => rows.filter((row) => row.kind === kind));
  }

  /** { verdict, verdict_time, verdict_name }, or null. */
  verdictOf({ id }) {
    if (!this.#verdicts.has(id)) {
      this.#verdicts.set(id, null);
      try {
        this.#verdicts.set(id, JSON.parse(localStorage.getItem(this.#prefix + id)));
      } catch {} // Judging says so, where the browser allows no storage.
    }
    return this.#verdicts.get(id);
  }

  /** "accepted" as the seal `name`, "rejected", or null to take a verdict back. */
  judge({ id }, verdict, name = null) {
    const record = verdict && { verdict, verdict_name: name, verdict_time: new Date().toISOString() };
    this.#verdicts.set(id, record);
    this.changed();
    try {
      if (record) localStorage.setItem(this.#prefix + id, JSON.stringify(record));
      else localStorage.removeItem(this.#prefix + id);
    } catch {
      throw new Error("This browser could not store the verdict: download the results before you reload.");
    }
  }

  clear() {
    const judged = this.rows().filter((row) => this.verdictOf(row));
    this.entries.clear();
    this.changed();
    for (const row of judged) this.judge(row, null);
  }
}

export function withoutPictures({ previews, seals, ...result }) {
  return { ...result, seals: seals.map(({ evidence, cutout, outdated, ...seal }) => seal) };
}

/** The enrolled seals that a clerk could accept it as. */
export function namesOffered(seal) {
  if (seal.decision === "unknown") return [];
  return seal.candidates.slice(0, seal.code === "ambiguous" ? 2 : 1).map(({ name }) => name);
}
