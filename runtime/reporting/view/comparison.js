// An impression, a template and their overlay side by side, with a close-up of each marked place.
import { boxOver, button, counted, cutOut, figure, make } from "./dom.js";

const PICTURES = { impression: "Impression", template: "Template", overlay: "Overlay" };

/** A square around a marked place, with enough of its surroundings to read. */
export function surroundings([left, top, right, bottom], side) {
  const length = Math.min(side, Math.max(side / 5, 1.4 * (right - left), 1.4 * (bottom - top)));
  const [x, y] = [left + right, top + bottom].map((sum) => Math.min(side - length, Math.max(0, (sum - length) / 2)));
  return [x, y, x + length, y + length];
}

export function comparisonView(evidence, zoom) {
  const { name, side, regions, ignored } = evidence;
  const size = [side, side];
  const panes = Object.entries(PICTURES).map(([kind, title]) => figure(
    kind === "template" ? `${title}: ${name}` : title,
    zoom.pane(
      make("img", { src: evidence[kind], alt: kind, draggable: false }),
      ignored.map((box) => boxOver(box, size, "ignored", "not compared")),
      // The overlay has its boxes drawn in.
      kind !== "overlay" && regions.map((box, index) => boxOver(box, size, "region", String(index + 1))))));
  const closeUps = regions.map((region, index) => {
    const box = surroundings(region, side);
    const pictures = Object.keys(PICTURES).map((kind) => cutOut(evidence[kind], size, box, `${kind}, place ${index + 1}`));
    const caption = make("span", { className: "quiet" }, `Place ${index + 1}: impression, template, overlay`);
    return button([caption, ...pictures], () => zoom.to(box.map((edge) => edge / side)), { className: "close-up", title: "Zoom to it" });
  });
  return make("div", { className: "comparison" },
    make("div", { className: "panes" }, panes),
    make("p", { className: "quiet" },
      make("b", { className: "impression" }, "Orange"), " is ink of the impression alone, and ",
      make("b", { className: "template" }, "blue"), " of the template alone. ",
      regions.length > 0 && [make("b", { className: "mark" }, "Magenta"), ` marks ${counted(regions.length, "place")} where strokes differ. `],
      ignored.length > 0 && "Gray fields change from one impression to the next, and were not compared."),
    make("div", { className: "close-ups" }, closeUps));
}
