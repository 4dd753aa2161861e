// A thousand chips take a second to lay out, so those far from the window are left empty.

const STEP = 50;

function firstBelow(items, y) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].getBoundingClientRect().bottom < y) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The places, from and to, of the chips within half a window of it.
export function chipsInReach() {
  const items = document.querySelector(".map.compact")?.children;
  if (!items) return [0, 3 * STEP];
  const [from, to] = [-0.5, 1.5].map((windows) => firstBelow(items, windows * innerHeight) / STEP);
  return [Math.floor(from) * STEP, Math.ceil(to) * STEP];
}
