// Enrolling: the form, and the questions that an enrollment can raise.
import { Status, button, counted } from "../view/dom.js";
import { call } from "./api.js";
import { Picker } from "./picker.js";

/** Tells the outcome in `status`, with a button for each way on. `done` follows a success. */
export async function enroll(name, file, query, status, done) {
  const retry = (more) => status.guard(() => enroll(name, file, { ...query, ...more }, status, done));
  status.tell("Enrolling…");
  try {
    const { added, erased, warnings } = await call("PUT", "seal", { query: { name, ...query }, file });
    done();
    status.tell(
      !added ? `${name} already has this image.` : query.add ? `Added an impression to ${name}.` : `Enrolled ${name}.`,
      erased > 0 && ` Erased its ${counted(erased, "earlier impression")}.`,
      warnings.map((text) => ` Warning: ${text}.`));
  } catch (error) {
    if (error.forceable) return status.fail(`${error.message} `, button("Enroll anyway", retry({ force: true })));
    const taken = error.status === 409 && !query.add && !query.replace && (await call("GET", "seal", { query: { name } }).catch(() => null));
    if (!taken) throw error;
    const held = counted(taken.impressions, "impression");
    status.fail(`${taken.name} is already enrolled, with ${held}. `,
      button("Add this one to it", retry({ add: true })),
      button("Replace…", () => confirm(`Erase the ${held} of ${taken.name}, and keep only this one? This cannot be undone.`) && retry({ replace: true })()));
  }
}

export class EnrollForm {
  #form;
  #picker;
  #suggested = "";
  #status = new Status();

  constructor(form, enrolled) {
    [this.#form, this.#picker] = [form, new Picker(form.querySelector("#picker"), this.#status)];
    form.append(this.#status.element);
    const { template, name } = form.elements;
    template.onchange = () => {
      const [file] = template.files;
      template.value = "";
      if (file) this.open(file);
    };
    name.oninput = () => this.#status.tell(); // Its buttons would act on the earlier name.
    form.onsubmit = this.#status.guard(() => {
      const { file } = this.#picker;
      return enroll(name.value.trim(), file, this.#picker.query(), this.#status, () => {
        name.value = ""; // The scan stays open, since it may carry another seal.
        enrolled();
      });
    });
  }

  open(file, page, box) {
    const { name } = this.#form.elements;
    const suggestion = file.name.replace(/\.[^.]*$/, "");
    if (["", this.#suggested].includes(name.value)) name.value = suggestion; // What a person typed stays.
    this.#suggested = suggestion;
    this.#form.querySelector("#template-name").textContent = file.name;
    const naming = Object.assign(this.#form.querySelector("#naming"), { hidden: true });
    return this.#status.guard(async () => {
      await this.#picker.open(file, page, box);
      naming.hidden = !this.#picker.file;
    })();
  }

  close() {
    this.#picker.close();
    this.#status.tell();
    this.#form.querySelector("#naming").hidden = true;
  }
}
