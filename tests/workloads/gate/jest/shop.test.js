// Five steps of equal cost. The one that SLOW names does 30% more work.

function parse(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function price(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 37 + i) % 1000003;
  return sum;
}

function tax(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 41 + i) % 1000003;
  return sum;
}

function render(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 43 + i) % 1000003;
  return sum;
}

function sign(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 47 + i) % 1000003;
  return sum;
}

beforeAll(() => {
  if (process.env.KILN_START_FILE) require("node:fs").writeFileSync(process.env.KILN_START_FILE, "");
});

test.each([...Array(100).keys()])("order %i", () => {
  for (const step of [parse, price, tax, render, sign]) {
    expect(step(step.name === process.env.SLOW ? 1_040_000 : 800_000)).toBeGreaterThanOrEqual(0);
  }
});
