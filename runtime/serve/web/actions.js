// What the desk can do with a row, beyond what a report can.
import { namesOffered } from "../view/batch.js";
import { previewOf, withMargin } from "../view/detail.js";
import { button } from "../view/dom.js";
import { access } from "./api.js";
import { enroll } from "./enroll.js";

/** The hooks of a Review. `toEnrollForm(file, page, box)` opens a seal for enrollment under a new name. */
export function rowHooks(batch, intake, toEnrollForm) {
  const addButton = (row, name, status) => button(`Add to ${name}`, status.guard(async () => {
    const { page, box } = row.seal;
    const query = { add: true, page, box: String(withMargin(box, previewOf(row).size)) };
    await enroll(name, await intake.fileOf(row.entry.id), query, status, () => {});
  }), { title: "Enroll this impression as one more template of the seal" });

  return {
    actionsFor(row, status) {
      const { kind, entry, seal } = row;
      const name = batch.verdictOf(row)?.verdict_name;
      const admin = access.role === "admin" && seal && previewOf(row);
      return [
        kind === "failed" && button("Try again", () => intake.again([entry])),
        seal?.outdated && button("Check again", () => intake.again([entry])),
        admin && namesOffered(seal).includes(name) && addButton(row, name, status),
        admin && kind === "unknown" && button("Enroll…", status.guard(async () => toEnrollForm(await intake.fileOf(entry.id), seal.page, seal.box))),
      ];
    },

    opened(row, status) {
      if (row.seal?.outdated) status.tell("The gallery has changed since this was decided, so its evidence cannot be shown.");
      if (!access.role || row.entry.result.previews || row.kind === "failed") return;
      intake.picture(row.entry).catch((error) => status.fail(`The pictures could not be fetched: ${error.message}.`));
    },
  };
}
