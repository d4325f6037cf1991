// Square pictures that zoom and pan as one.
import { make } from "./dom.js";

const MOST_ZOOM = 16;
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export class LinkedZoom {
  // The part that shows, in shares of the side.
  #scale = 1;
  #left = 0;
  #top = 0;
  #layers = [];
  #pointers = new Map();

  pane(...content) {
    const layer = make("div", { className: "layer" }, ...content);
    const pane = make("div", { className: "pane" }, layer);
    const spot = ({ clientX, clientY }) => {
      const { left, top, width } = pane.getBoundingClientRect();
      return { x: (clientX - left) / width, y: (clientY - top) / width };
    };
    pane.addEventListener("wheel", (event) => {
      if (this.#scale === 1 && event.deltaY > 0) return; // The page scrolls on.
      event.preventDefault();
      this.by(Math.exp(-clamp(event.deltaY, -100, 100) / 300), spot(event));
    }, { passive: false });
    pane.ondblclick = (event) => this.by(this.#scale > 1 ? 0 : 3, spot(event));
    pane.onpointerdown = (event) => {
      pane.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, spot(event));
    };
    pane.onpointermove = (event) => this.#pointers.has(event.pointerId) && this.#drag(event.pointerId, spot(event));
    pane.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
    this.#layers.push(layer);
    return pane;
  }

  /** Zooms, keeping one spot of the pane still. A factor of 0 shows the whole. */
  by(factor, { x, y } = { x: 0.5, y: 0.5 }) {
    const scale = clamp(this.#scale * factor, 1, MOST_ZOOM);
    const shrinkage = 1 / this.#scale - 1 / scale;
    this.#show(scale, this.#left + x * shrinkage, this.#top + y * shrinkage);
  }

  /** Fills the panes with a square box, given in shares of the side. */
  to([left, top, right]) {
    this.#show(clamp(1 / (right - left), 1, MOST_ZOOM), left, top);
  }

  #drag(pointer, now) {
    const before = this.#pointers.get(pointer);
    const other = [...this.#pointers].find(([id]) => id !== pointer)?.[1];
    const spread = ({ x, y }) => Math.hypot(x - other.x, y - other.y) || 1e-3;
    this.#pointers.set(pointer, now);
    if (other) this.by(spread(now) / spread(before), other);
    else this.#show(this.#scale, this.#left - (now.x - before.x) / this.#scale, this.#top - (now.y - before.y) / this.#scale);
  }

  #show(scale, left, top) {
    [this.#scale, this.#left, this.#top] = [scale, clamp(left, 0, 1 - 1 / scale), clamp(top, 0, 1 - 1 / scale)];
    for (const layer of this.#layers) {
      // Sized, not transformed, so that the boxes' lines stay thin.
      const side = `${100 * scale}%`;
      Object.assign(layer.style, { width: side, height: side, left: `${-100 * scale * this.#left}%`, top: `${-100 * scale * this.#top}%` });
      layer.parentElement.classList.toggle("zoomed", scale > 1);
    }
  }
}
