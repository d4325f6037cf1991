// Building elements. Names, files and messages only ever enter the page as text nodes.

export const settings = JSON.parse(document.querySelector("script.settings").textContent);

export function make(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/** Replaces an element's children, leaving out those that are absent. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const button = (label, onclick, properties = {}) => make("button", { type: "button", onclick, ...properties }, label);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Lays an element over a picture of this size in pixels. */
export function place(element, [left, top, right, bottom], [width, height]) {
  const percent = (length, whole) => `${(100 * length) / whole}%`;
  Object.assign(element.style, {
    left: percent(left, width), width: percent(right - left, width),
    top: percent(top, height), height: percent(bottom - top, height),
  });
  return element;
}

export const boxOver = (box, size, className, label) => place(make("span", { className }, label && make("b", {}, label)), box, size);

/** Shows only a box of a picture. `size` is what the box refers to. */
export function cutOut(src, [width, height], [left, top, right, bottom], alt) {
  const size = [right - left, bottom - top];
  const frame = make("div", { className: "cut" }, place(make("img", { src, alt }), [-left, -top, width - left, height - top], size));
  frame.style.setProperty("--shape", size[0] / size[1]);
  return frame;
}

export const figure = (caption, ...content) => make("figure", {}, make("figcaption", {}, caption), ...content);

/** A line beside an action, for its outcome. */
export class Status {
  element = make("p", { role: "status", className: "status" });

  tell(...content) {
    fill(this.element, ...content).className = "status";
  }

  fail(...content) {
    fill(this.element, ...content).className = "status error";
  }

  /** The action as an event handler whose failure appears here. */
  guard(action) {
    return async (event) => {
      if (event?.type === "submit") event.preventDefault();
      try {
        await action(event);
      } catch (error) {
        this.fail(error.message);
      }
    };
  }
}
