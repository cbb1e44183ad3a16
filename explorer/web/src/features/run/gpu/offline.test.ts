import { expect, test } from "vitest";
import { difference, numbersOf } from "./offline";

const bytes = (array: Uint16Array<ArrayBuffer> | Float64Array<ArrayBuffer>) => new Uint8Array(array.buffer);

test("float16 is read with its subnormals and its special values", () => {
  const read = numbersOf("float16", bytes(new Uint16Array([0x3c00, 0xc100, 1, 0x7bff, 0xfc00, 0x7e00])));
  expect([...read]).toEqual([1, -2.5, 2 ** -24, 65504, Number.NEGATIVE_INFINITY, Number.NaN]);
});

test("a number is wrong past its tolerance, and a NaN agrees only with a NaN", () => {
  const expected = btoa(String.fromCharCode(...bytes(new Float64Array([100, 0, 0, Number.NaN, 1]))));
  const output = {
    index: 0,
    buffer: 0,
    size: 0,
    dtype: "float32",
    expected,
    largest: 0.01,
    mean: 0.01,
    scale: 10,
  };
  const found = difference(output, new Float64Array([100.5, 0.05, 0.75, Number.NaN, Number.NaN]));
  expect(found).toEqual({ wrong: 2, largest: 0.75 });
});
