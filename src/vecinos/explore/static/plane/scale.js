// Between the data's coordinates and the figure's pixels.

const MARGIN = 0.07;
const MOST_UNEQUAL = 3; // columns of more different ranges get a scale each

/** The low and high corners of a box around some places. */
export function frameAround(places) {
  const ranges = [0, 1].map((axis) => {
    if (!places.length) return [0, 10];
    const values = places.map((place) => place[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const margin = (high - low) * MARGIN + Math.abs(high) * 1e-9;
    return high > low ? [low - margin, high + margin] : around(low, Math.abs(low) / 10 || 1);
  });
  return [0, 1].map((end) => ranges.map((range) => range[end]));
}

export const centerOf = ([low, high]) => low.map((value, axis) => (value + high[axis]) / 2);

/** The least of 1, 2 or 5 times a power of ten that is no less than `size`. */
export function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= size);
}

/** The multiple of `step` that is nearest to a value, without the float's rounding error. */
export const snapped = (value, step) => tidy(Math.round(value / step) * step);

export const tidy = (value) => Number(value.toPrecision(14));

const around = (middle, reach) => [middle - reach, middle + reach];

export class Scale {
  /** Shows all of `frame` in a box of pixels. A unit is as long on both axes, where that fits. */
  constructor(frame, box, rem) {
    const [low, high] = frame;
    const sides = [box.width, box.height];
    const spans = sides.map((_, axis) => high[axis] - low[axis]);
    const units = sides.map((side, axis) => spans[axis] / side);
    this.isEqual = Math.max(...spans) <= MOST_UNEQUAL * Math.min(...spans);
    this.units = this.isEqual ? units.map(() => Math.max(...units)) : units;
    this.window = [-0.5, 0.5].map((half) =>
      centerOf(frame).map((middle, axis) => middle + half * sides[axis] * this.units[axis]),
    );
    this.steps = this.units.map((unit) => roundStep(3.5 * rem * unit));
    Object.assign(this, { box, rem });
  }

  toPixel([x, y]) {
    const [[left], [, top]] = this.window;
    return [this.box.x + (x - left) / this.units[0], this.box.y + (top - y) / this.units[1]];
  }

  /** The place under a pixel, within the window, and with no more digits than a pixel shows. */
  toPlace([x, y]) {
    const [low, high] = this.window;
    const exact = [
      low[0] + (x - this.box.x) * this.units[0],
      high[1] - (y - this.box.y) * this.units[1],
    ];
    return exact.map((value, axis) => {
      const inside = Math.min(Math.max(value, low[axis]), high[axis]);
      return snapped(inside, 10 ** Math.floor(Math.log10(2 * this.units[axis])));
    });
  }

  ticks(axis) {
    const [low, high] = this.window.map((corner) => corner[axis] / this.steps[axis]);
    const count = Math.floor(high) - Math.ceil(low) + 1;
    return Array.from({ length: count }, (_, at) => tidy((Math.ceil(low) + at) * this.steps[axis]));
  }
}
