// All that is known of one row: the decision, its evidence, the page, and the facts for an audit.
import { comparisonView } from "./comparison.js";
import { boxOver, button, cutOut, figure, make } from "./dom.js";

export const badge = (kind) => make("span", { className: `badge ${kind.replace(" ", "-")}` }, kind);

/** A seal's box, with the paper around it that a crop needs. */
export function withMargin([left, top, right, bottom], [width, height]) {
  const margin = Math.round(0.07 * Math.max(right - left, bottom - top));
  return [Math.max(0, left - margin), Math.max(0, top - margin), Math.min(width, right + margin), Math.min(height, bottom + margin)];
}

export const previewOf = ({ entry, seal }) => entry.result.previews?.find(({ page }) => page === seal.page);

export function headline({ entry: { result }, seal }) {
  if (!seal) return result.error ?? "No seal was found";
  return seal.name ?? seal.reason;
}

export const whereabouts = ({ entry: { result }, seal }) => `${result.file ?? ""}${seal && result.pages > 1 ? `, page ${seal.page}` : ""}`;

function sheetView({ page, size, image }, row, select) {
  const boxes = row.entry.rows.filter(({ seal }) => seal?.page === page).map((other) => {
    const box = boxOver(other.seal.box, size, `box ${other.kind} ${other.id === row.id ? "current" : ""}`);
    return Object.assign(box, { title: headline(other), onclick: () => select(other) });
  });
  return figure(`Page ${page}`, make("div", { className: "sheet" }, make("img", { src: image, alt: `page ${page}` }), boxes));
}

function factsView({ entry: { result }, seal }) {
  const facts = {
    "Text": seal?.text?.join(" / "),
    "Candidates": seal?.candidates.map(({ name, score }) => `${name} ${score.toFixed(2)}`).join(", "),
    "Threshold": seal && result.threshold,
    "Reason code": seal?.code,
    "Not checked": seal?.unchecked.join(", "),
    "Enrolled impression": seal?.impression,
    "Verified": result.verified ? "yes" : null,
    "Gallery revision": result.revision,
    "Model": result.model,
    "SHA-256": result.sha256,
  };
  const known = Object.entries(facts).filter(([, value]) => (value ?? "") !== "");
  return make("dl", {}, known.flatMap(([term, value]) => [make("dt", {}, term), make("dd", {}, String(value))]));
}

function picturesView(row, zoom) {
  const { evidence, cutout, box } = row.seal;
  const preview = previewOf(row);
  if (evidence) {
    const tools = make("div", { className: "tools zoom" },
      button("+", () => zoom.by(1.5), { ariaLabel: "Zoom in" }),
      button("−", () => zoom.by(1 / 1.5), { ariaLabel: "Zoom out" }),
      button("Fit", () => zoom.by(0)));
    return [tools, ...[evidence, evidence.runner_up].filter(Boolean).map((one) => comparisonView(one, zoom))];
  }
  const picture = cutout
    ? make("img", { src: cutout, alt: "impression" })
    : preview && cutOut(preview.image, preview.size, withMargin(box, preview.size), "impression");
  return picture && make("div", { className: "alone" }, figure("Impression", picture));
}

export function detailView(row, zoom, select) {
  const { result } = row.entry;
  const previews = row.seal ? [previewOf(row)].filter(Boolean) : result.previews ?? [];
  return make("article", {},
    make("h2", {}, badge(row.kind), " ", headline(row)),
    make("p", { className: "quiet" }, whereabouts(row)),
    row.seal && result.error && make("p", { className: "error" }, `Part of this file could not be read: ${result.error}`),
    result.verified === false && make("p", { className: "error" }, `This file is NOT verified as ${result.unverified.join(", ")}.`),
    row.seal && picturesView(row, zoom),
    make("div", { className: "context" }, factsView(row), previews.map((preview) => sheetView(preview, row, select))));
}
