// The enrolled seals, a page at a time: search, look, rename and remove.
import { Status, boxOver, button, counted, figure, fill, make } from "../view/dom.js";
import { call } from "./api.js";

const PER_PAGE = 50;
const TYPING_PAUSE = 200; // ms. A search reads every name, while scans wait for the gallery.

export class GalleryList {
  #search;
  #pager;
  #list;
  #offset = 0;
  #listings = 0;
  #status = new Status();

  constructor(root) {
    [this.#search, this.#pager, this.#list] = ["#search", "#pager", "#seals"].map((id) => root.querySelector(id));
    this.#list.before(this.#status.element);
    let typing;
    this.#search.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.show(0), TYPING_PAUSE);
    };
  }

  show(offset = this.#offset) {
    return this.#status.guard(async () => {
      const mine = ++this.#listings;
      const { seals, total } = await call("GET", "seals", { query: { search: this.#search.value, offset, limit: PER_PAGE } });
      if (mine !== this.#listings) return; // A later search has overtaken this one.
      const pages = Math.max(1, Math.ceil(total / PER_PAGE));
      if (offset && !seals.length) return this.show((pages - 1) * PER_PAGE);
      this.#offset = offset;
      this.#status.tell();
      fill(this.#list, seals.map((seal) => this.#item(seal)));
      const page = make("input", { type: "number", min: 1, max: pages, value: offset / PER_PAGE + 1, ariaLabel: "Page of seals" });
      page.onchange = () => page.reportValidity() && this.show(((page.valueAsNumber || 1) - 1) * PER_PAGE);
      fill(this.#pager,
        make("span", { className: "quiet" }, counted(total, "seal"), pages > 1 && `, ${counted(pages, "page")}`),
        pages > 1 && [
          button("‹", () => this.show(offset - PER_PAGE), { ariaLabel: "Previous seals", disabled: !offset }),
          page,
          button("›", () => this.show(offset + PER_PAGE), { ariaLabel: "Next seals", disabled: offset + PER_PAGE >= total }),
        ]);
    })();
  }

  close() {
    this.#listings++;
    fill(this.#list);
  }

  #item({ name, impressions }) {
    const [status, crops, count] = [new Status(), make("div", { className: "tools" }), make("span", { className: "quiet" })];
    const setCount = (number) => (count.textContent = number > 1 ? ` (${number})` : "");
    const changed = async (outcome) => {
      await this.show();
      this.#status.tell(outcome);
      this.#status.element.scrollIntoView({ block: "nearest" });
    };
    const rename = status.guard(async () => {
      const newName = prompt("New name", name);
      if (!newName || newName === name) return;
      await call("PATCH", "seal", { query: { name }, json: { name: newName } });
      await changed(`Renamed ${name} to ${newName}.`);
    });
    const remove = status.guard(async () => {
      if (!confirm(`Erase ${name}, with all of its impressions? This cannot be undone.`)) return;
      await call("DELETE", "seal", { query: { name } });
      await changed(`Removed ${name}.`);
    });
    const removeOne = (impression) => status.guard(async () => {
      if (!confirm(`Erase impression ${impression} of ${name}? This cannot be undone.`)) return;
      await call("DELETE", "seal", { query: { name, impression } });
      await load();
      status.tell(`Removed impression ${impression}.`);
    });
    const load = async () => {
      const { images, enrolled } = await call("GET", "seal", { query: { name } });
      setCount(enrolled.length);
      fill(crops, enrolled.map(({ id, size, ignored }, index) => figure(
        [`Impression ${id} `, enrolled.length > 1 && button("Remove", removeOne(id), { ariaLabel: `Remove impression ${id}` })],
        make("div", { className: "sheet" }, make("img", { src: images[index], alt: name }), ignored.map((box) => boxOver(box, size, "ignored"))))));
    };
    setCount(impressions);
    return make("li", {}, make("details", { ontoggle: status.guard(({ target }) => target.open && load()) },
      make("summary", {}, name, count), crops,
      make("div", { className: "tools" }, button("Rename", rename), button("Remove seal", remove)), status.element));
  }
}
