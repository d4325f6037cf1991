// Choosing one seal on a scan: a found one or a dragged box, and then its fields that change.
import { withMargin } from "../view/detail.js";
import { boxOver, button, cutOut, figure, fill, make, place } from "../view/dom.js";
import { call } from "./api.js";

const LEAST_DRAG = 6; // pixels of the screen

/** Calls `done` with the box that is dragged over an element which shows `area` of the page. */
function draggable(element, area, className, done) {
  const size = [area[2] - area[0], area[3] - area[1]];
  const spot = ({ clientX, clientY }) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((share, axis) => Math.round(Math.min(1, Math.max(0, share)) * size[axis]));
  };
  element.onpointerdown = (down) => {
    const [start, outline] = [spot(down), make("span", { className })];
    let box = null;
    element.onpointermove = (move) => {
      if (!move.buttons || (!box && Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < LEAST_DRAG)) return;
      element.setPointerCapture(move.pointerId); // Not sooner, or a found seal would never get its click.
      const end = spot(move);
      box = [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(start[axis], end[axis])));
      element.append(place(outline, box, size));
    };
    element.onpointerup = element.onpointercancel = ({ type }) => {
      element.onpointermove = element.onpointerup = null;
      outline.remove();
      if (type === "pointerup" && box && box[0] < box[2] && box[1] < box[3]) done(box.map((edge, index) => edge + area[index % 2]));
    };
  };
  return element;
}

export class Picker {
  file = null;
  #root;
  #status;
  #sheet = null;
  #box = null;
  #ignored = [];
  #loading = new AbortController();

  constructor(root, status) {
    [this.#root, this.#status] = [root, status];
  }

  close() {
    this.#loading.abort();
    [this.file, this.#sheet, this.#box, this.#loading] = [null, null, null, new AbortController()];
    fill(this.#root);
  }

  async open(file, page = 1, box = null) {
    if (file !== this.file) this.close();
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    this.#status.tell("Reading…");
    try {
      this.#sheet = await call("POST", "locate", { query: { page }, file, signal });
    } catch (error) {
      if (!signal.aborted) throw error;
      return;
    }
    this.file = file;
    const { boxes, size } = this.#sheet;
    const only = box ?? (boxes.length === 1 ? boxes[0] : null);
    this.#choose(only && withMargin(only, size));
  }

  /** The choice, as an enrollment's query. */
  query() {
    if (!this.#box) throw new Error("Pick a seal on the page, or drag a box around it.");
    const { page, size } = this.#sheet;
    const where = String(this.#box) === `0,0,${size}` ? { mode: "crop" } : { box: String(this.#box) };
    return { page, ...where, ignore: this.#ignored.map(String) };
  }

  #choose(box) {
    [this.#box, this.#ignored] = [box, []];
    this.#status.tell();
    this.#draw();
  }

  #draw() {
    fill(this.#root, this.#pageView(), this.#box && this.#cropView());
  }

  #pageView() {
    const { page, size, image, boxes, last } = this.#sheet;
    const found = boxes.map((box, index) =>
      place(button("", () => this.#choose(withMargin(box, size)), { className: "box", ariaLabel: `Found seal ${index + 1}` }), box, size));
    const sheet = make("div", { className: "sheet" },
      make("img", { src: image, alt: `page ${page}` }), found, this.#box && boxOver(this.#box, size, "box current"));
    const turnTo = (number) => this.#status.guard(() => this.open(this.file, number))();
    const typed = make("input", { type: "number", min: 1, value: page, ariaLabel: "Page", onchange: () => turnTo(typed.valueAsNumber) });
    typed.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), typed.blur()); // It must not enroll.
    return figure(boxes.length ? "Pick a seal, or drag a box around one" : "No seal was found: drag a box around it",
      draggable(sheet, [0, 0, ...size], "box current", (box) => this.#choose(box)),
      make("div", { className: "tools" },
        (page > 1 || !last) && [
          button("Previous", () => turnTo(page - 1), { disabled: page === 1 }), typed, button("Next", () => turnTo(page + 1), { disabled: last }),
        ],
        button("Whole image", () => this.#choose([0, 0, ...size]))));
  }

  #cropView() {
    const [left, top, right, bottom] = this.#box;
    const crop = cutOut(this.#sheet.image, this.#sheet.size, this.#box, "the crop");
    const within = (box) => box.map((edge, index) => edge - this.#box[index % 2]);
    crop.append(...this.#ignored.map((box) => boxOver(within(box), [right - left, bottom - top], "ignored", "not compared")));
    const ignore = (fields) => {
      this.#ignored = fields;
      this.#status.tell(); // Its buttons would act on the earlier choice.
      this.#draw();
    };
    return figure("The crop",
      draggable(crop, this.#box, "ignored", (box) => ignore([...this.#ignored, box])),
      make("p", { className: "quiet" }, `Box ${this.#box}. If a field changes, as a date does, drag over it here and it will not be compared.`),
      this.#ignored.length > 0 && button("Clear the fields", () => ignore([])));
  }
}
