// The view of a batch that the desk and the report share: counts, the list, one row in detail, and its verdict.
import { KINDS, namesOffered } from "./batch.js";
import { surroundings } from "./comparison.js";
import { badge, detailView, headline, whereabouts } from "./detail.js";
import { Status, button, counted, fill, make } from "./dom.js";
import { download } from "./download.js";
import { LinkedZoom } from "./zoom.js";

const ROWS_AT_ONCE = 200;
const KEYS = "Keys: ↓ ↑ or J K move, A accepts, B accepts the second name, R rejects, U undoes, +\u00a0−\u00a00 zoom, M visits the marked places.";
const withKey = (label, key) => [label, make("kbd", { ariaHidden: "true" }, key)];

export class Review {
  #batch;
  #actionsFor;
  #opened;
  #kind = "all";
  #listed = ROWS_AT_ONCE;
  #rows = []; // those that pass the filters
  #row = null;
  #chosen = false; // Until a person chooses a row, the most doubtful so far is shown.
  #shown = null; // the row that the detail was drawn for
  #drawnVerdict = null;
  #items = new WeakMap(); // each row's element of the list
  #judged = []; // rows, to undo
  #zoom = new LinkedZoom();
  #visits = 0;
  #status = new Status();
  #counts = make("div", { className: "counts", role: "group", ariaLabel: "Show only" });
  #progress = make("p", { className: "progress", role: "status" });
  #search = make("input", { type: "search", placeholder: "Filter by file or name", ariaLabel: "Filter by file or name" });
  #list = make("ol", { className: "rows" });
  #more = make("li", {}, button("Show more", () => {
    this.#listed += ROWS_AT_ONCE;
    this.#draw();
  }));
  #detail = make("div", { className: "detail" });
  #verdict = make("div", { className: "tools" });

  /**
   * The desk adds its own: `tools` for the batch, buttons from `actionsFor(row, status)`, and `opened(row, status)`,
   * which may fetch a row's pictures.
   */
  constructor(root, batch, { tools = [], actionsFor = () => [], opened = () => {} } = {}) {
    [this.#batch, this.#actionsFor, this.#opened] = [batch, actionsFor, opened];
    const downloads = ["csv", "json"].map((format) => button(`Download ${format.toUpperCase()}`, () => download(batch, format)));
    const printed = make("div", { className: "printed" });
    root.classList.add("batch");
    fill(root,
      make("div", { className: "summary" }, this.#counts, this.#progress, make("div", { className: "tools" }, downloads, tools)),
      make("nav", { ariaLabel: "Results" }, this.#search, this.#list, make("p", { className: "quiet keys" }, KEYS)),
      make("section", {}, this.#detail, make("div", { className: "verdict" }, this.#status.element, this.#verdict)),
      printed);
    this.#search.oninput = () => this.#filter(this.#kind);
    batch.addEventListener("change", () => this.#draw());
    addEventListener("keydown", (event) => root.offsetParent && this.#press(event));
    addEventListener("beforeprint", () => fill(printed, this.#rows.map((row) => this.#printedView(row))));
    addEventListener("afterprint", () => fill(printed));
    this.#draw();
  }

  #filter(kind) {
    [this.#kind, this.#listed, this.#chosen] = [kind, ROWS_AT_ONCE, false];
    this.#draw();
  }

  #select(row) {
    if (!row) return;
    if (!this.#rows.some(({ id }) => id === row.id)) [this.#kind, this.#search.value] = ["all", ""];
    [this.#row, this.#chosen] = [row, true];
    this.#draw();
    const { top } = this.#detail.getBoundingClientRect();
    // Beside the detail, the list must not move under the pointer.
    if (top < 0 || top > this.#list.getBoundingClientRect().bottom) this.#reveal();
  }

  #reveal() {
    this.#detail.parentElement.scrollIntoView();
  }

  #waits = (row) => row.kind === "review" && !this.#batch.verdictOf(row);

  #judge(verdict, name) {
    const row = this.#row;
    if (!row?.seal || (verdict === "accepted" && !name)) return;
    const at = this.#rows.indexOf(row);
    const next = [...this.#rows.slice(at + 1), ...this.#rows.slice(0, at)].find(this.#waits);
    this.#judged.push({ row, before: this.#batch.verdictOf(row) });
    this.#record(row, verdict, name, row.kind === "review" ? next ?? row : row);
  }

  #undo() {
    const { row, before } = this.#judged.pop() ?? { row: this.#row };
    if (row?.seal) this.#record(row, before?.verdict, before?.verdict_name, row);
  }

  #record(row, verdict, name, next) {
    let failure;
    try {
      this.#batch.judge(row, verdict ?? null, name);
    } catch (error) {
      failure = error.message;
    }
    this.#select(next);
    if (failure) this.#status.fail(failure);
    else {
      // Where the view has moved on, what can be done with the accepted seal stays within reach.
      const actions = next !== row && verdict === "accepted" && this.#actionsFor(row, this.#status);
      this.#status.tell(`${whereabouts(row)}: ${this.#verdictText(row) ?? "no verdict"}; ${this.#state(this.#batch.rows())}. `, actions);
    }
  }

  #visitMark() {
    const { regions = [], side } = this.#row?.seal?.evidence ?? {};
    const region = regions[this.#visits++ % (regions.length + 1)];
    this.#zoom.to(region ? surroundings(region, side).map((edge) => edge / side) : [0, 0, 1, 1]);
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input:not([type=file]), select, textarea, dialog")) return;
    const move = (step) => () => this.#select(this.#rows[this.#rows.indexOf(this.#row) + step]);
    // A key that is held down must not judge seals that nobody has seen.
    const once = (action) => () => event.repeat || action();
    const accept = (index) => once(() => this.#row?.seal && this.#judge("accepted", namesOffered(this.#row.seal)[index]));
    const zoom = (factor) => () => this.#zoom.by(factor);
    const action = {
      j: move(1), arrowdown: move(1), k: move(-1), arrowup: move(-1),
      a: accept(0), b: accept(1), r: once(() => this.#judge("rejected")), u: once(() => this.#undo()),
      "+": zoom(1.5), "=": zoom(1.5), "-": zoom(1 / 1.5), 0: zoom(0), m: () => this.#visitMark(),
    }[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    const before = this.#row;
    action();
    if (this.#row !== before) this.#reveal();
  }

  #draw() {
    const all = this.#batch.rows();
    const wanted = this.#search.value.trim().normalize().toLowerCase();
    const found = (row) => !wanted || `${whereabouts(row)} ${headline(row)}`.normalize().toLowerCase().includes(wanted);
    this.#rows = all.filter((row) => ["all", row.kind].includes(this.#kind) && found(row));
    // A review that is on show stays, or a verdict could land on one that arrived an instant before.
    const kept = (this.#chosen || this.#row?.kind === "review") && this.#rows.find(({ id }) => id === this.#row?.id);
    this.#row = kept || (this.#rows.find(this.#waits) ?? this.#rows[0] ?? null);
    this.#drawCounts(all);
    this.#drawList();
    this.#drawDetail();
  }

  #drawCounts(all) {
    // The buttons stay in place, or one could be replaced between a press and its release.
    if (!this.#counts.children.length) {
      fill(this.#counts, ["all", ...KINDS].map((kind) =>
        button([make("b"), ` ${kind}`], () => this.#filter(kind), { value: kind, className: kind.replace(" ", "-") })));
    }
    for (const chip of this.#counts.children) {
      const count = all.filter(({ kind }) => ["all", kind].includes(chip.value)).length;
      chip.firstChild.textContent = count.toLocaleString("en");
      Object.assign(chip, { ariaPressed: chip.value === this.#kind, hidden: chip.value === "no seal" && !count });
    }
    const unverified = [...this.#batch.entries.values()].filter(({ result }) => result.verified === false).length;
    fill(this.#progress, `${counted(this.#batch.entries.size, "file")}, ${this.#state(all)}`,
      unverified > 0 && [", ", make("b", { className: "error" }, `${unverified} NOT verified`)]);
  }

  #state(all) {
    const reviews = all.filter(({ kind }) => kind === "review");
    const waiting = reviews.filter(this.#waits).length;
    return waiting ? `${counted(waiting, "review")} to go` : reviews.length ? "every review has a verdict" : "nothing to review";
  }

  #drawList() {
    const at = this.#rows.indexOf(this.#row);
    this.#listed = Math.max(this.#listed, at + 1);
    const items = this.#rows.slice(0, this.#listed).map((row) => this.#itemFor(row));
    if (this.#rows.length > this.#listed) items.push(this.#more);
    items.forEach((item, index) => item === this.#list.children[index] || this.#list.insertBefore(item, this.#list.children[index] ?? null));
    while (this.#list.children.length > items.length) this.#list.lastChild.remove();
    if (this.#row && this.#row !== this.#shown) { // Only the list scrolls, not the page.
      const { offsetTop, offsetHeight } = items[at];
      this.#list.scrollTop = Math.min(offsetTop, Math.max(this.#list.scrollTop, offsetTop + offsetHeight - this.#list.clientHeight));
    }
  }

  #itemFor(row) {
    if (!this.#items.has(row)) {
      const fileAndPage = whereabouts(row).split(/[\\/]/).at(-1); // Its folders would leave no room for the name.
      const label = [badge(row.kind), make("span", {}, fileAndPage), make("i"), make("small", {}, headline(row))];
      this.#items.set(row, make("li", {}, button(label, () => this.#select(row), { title: whereabouts(row) })));
    }
    const item = this.#items.get(row);
    const verdict = this.#batch.verdictOf(row)?.verdict ?? "";
    const mark = item.querySelector("i");
    if (mark.className !== verdict) Object.assign(mark, { className: verdict, textContent: verdict });
    item.firstChild.ariaCurrent = row === this.#row;
    return item;
  }

  #verdictText(row) {
    const { verdict, verdict_name: name } = this.#batch.verdictOf(row) ?? {};
    return name ? `${verdict} as ${name}` : verdict;
  }

  #drawDetail() {
    const row = this.#row;
    const verdict = row && this.#batch.verdictOf(row);
    if (row === this.#shown && verdict === this.#drawnVerdict) return;
    if (row?.id !== this.#shown?.id) this.#status.tell();
    if (row !== this.#shown || !row) {
      [this.#zoom, this.#visits] = [new LinkedZoom(), 0];
      fill(this.#detail, row ? detailView(row, this.#zoom, (other) => this.#select(other)) : make("p", { className: "quiet" }, "Nothing to show."));
      if (row) this.#opened(row, this.#status);
    }
    [this.#shown, this.#drawnVerdict] = [row, verdict];
    const names = row?.seal ? namesOffered(row.seal) : [];
    fill(this.#verdict,
      names.map((name, index) => button(withKey(names.length > 1 ? `Accept as ${name}` : "Accept", "AB"[index]),
        () => this.#judge("accepted", name), { className: "accept", ariaPressed: verdict?.verdict_name === name })),
      row?.seal && [
        button(withKey("Reject", "R"), () => this.#judge("rejected"), { className: "reject", ariaPressed: verdict?.verdict === "rejected" }),
        verdict ? button("Clear verdict", () => this.#record(row, null, null, row)) : null,
      ],
      row && this.#actionsFor(row, this.#status));
  }

  #printedView(row) {
    const view = detailView(row, new LinkedZoom(), () => {});
    if (this.#verdictText(row)) view.firstChild.append(` (${this.#verdictText(row)})`);
    return view;
  }
}
