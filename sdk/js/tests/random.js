// Seeded random values for property tests. Set SEED to try others.

const CASES = 500;
const SEED = Number(process.env.SEED ?? 1);

class Random {
  constructor(seed) {
    this.state = BigInt(seed);
  }

  /** 32 bits, from the top of a 64-bit linear congruential generator. */
  next() {
    this.state = BigInt.asUintN(64, this.state * 6364136223846793005n + 1442695040888963407n);
    return Number(this.state >> 32n);
  }

  below(limit) {
    return Math.floor((this.next() / 2 ** 32) * limit);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  list(maxLength, make) {
    return Array.from({ length: this.below(maxLength + 1) }, make);
  }
}

/** Checks `property` on many cases, and names the seed of one that fails. */
export function forAll(property) {
  const seeds = new Random(SEED);
  for (let index = 0; index < CASES; index++) {
    try {
      property(new Random(seeds.next()));
    } catch (cause) {
      throw new Error(`case ${index} of SEED=${SEED} fails: ${cause.message}`, { cause });
    }
  }
}
