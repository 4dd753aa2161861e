// Describe elements, and bring the document in line with the description. Strings only ever become text.
// Elements are changed in place, so that focus, scrolling and selected text survive an update.

const drawn = new WeakMap();
const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Cf}]/gu;

// h("a.big", {href}, ...children). `key` identifies an item in a list, and `--name` sets a CSS variable.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const given = rest[0]?.constructor === Object ? rest.shift() : {};
  const { key, ...attributes } = given;
  if (classes.length) attributes.class = classes.join(" ");
  return new Description(tag, key, attributes, flatten(rest));
}

class Description {
  constructor(tag, key, attributes, children) {
    Object.assign(this, { tag, key, attributes, children });
  }
}

function flatten(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Description ? child : String(child).replace(UNPRINTABLE, "\ufffd")));
}

function setAttribute(element, name, value) {
  if (name === "onclick") element.onclick = value;
  else if (name.startsWith("--")) element.style.setProperty(name, value);
  else if (value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, value);
}

function update(node, wanted) {
  const before = drawn.get(node);
  if (before === wanted) return;
  drawn.set(node, wanted);
  if (typeof wanted === "string") {
    node.textContent = wanted;
    return;
  }
  for (const name in { ...before?.attributes, ...wanted.attributes }) {
    if (before?.attributes[name] !== wanted.attributes[name]) setAttribute(node, name, wanted.attributes[name]);
  }
  arrange(node, wanted.children);
}

function identify(description, place) {
  return description.key === undefined ? `${description.tag} ${place}` : `${description.tag}=${description.key}`;
}

function arrange(parent, children) {
  const old = new Map([...parent.childNodes].map((node, place) => [identify(drawn.get(node), place), node]));
  const nodes = children.map((child, place) => {
    const identity = identify(child, place);
    const node = old.get(identity) ?? (child.tag ? document.createElement(child.tag) : document.createTextNode(""));
    old.delete(identity);
    update(node, child);
    return node;
  });
  for (const node of old.values()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

export function draw(id, ...children) {
  const focused = document.activeElement;
  arrange(document.getElementById(id), flatten(children));
  if (focused.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
}
