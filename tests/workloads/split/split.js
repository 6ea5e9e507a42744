// As split.c.
const never = new Int32Array(new SharedArrayBuffer(4));
let kept = 0;

function compute(rounds) {
  for (let i = 0; i < rounds; i++) kept = (kept * 31 + i) | 0;
}

function rest(rounds) {
  Atomics.wait(never, 0, 0, rounds / 1e6);
}

function heavy(spend, unit) {
  spend(7 * unit);
}

function light(spend, unit) {
  spend(3 * unit);
}

const spend = { cpu: compute, wall: rest }[process.argv[2]];
console.log("started");
for (let serial = 0; ; serial++) {
  const unit = 3e6 + ((serial * 2654435761) % 6e6);
  heavy(spend, unit);
  light(spend, unit);
}
