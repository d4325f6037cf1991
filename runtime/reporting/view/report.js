// The report's start: its results are in the file itself.
import { Batch } from "./batch.js";
import { settings } from "./dom.js";
import { Review } from "./review.js";

const reported = new Batch(settings.report);
document.querySelectorAll("script.result").forEach((element, index) => {
  reported.set(index, JSON.parse(element.textContent));
  element.remove();
});
new Review(document.getElementById("review"), reported);
