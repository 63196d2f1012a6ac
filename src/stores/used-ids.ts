/** 53 bits of an id, never 0. Among a million ids, a new one meets another's once in nine billion times. */
function fingerprint(id: string): number {
  let low = 0x811c9dc5;
  let high = 0x9e3779b9;
  for (let at = 0; at < id.length + 2; at++) {
    // Two rounds past the end spread the last characters over both halves.
    low = Math.imul(low ^ (at < id.length ? id.charCodeAt(at) + 1 : 0), 0x85ebca6b);
    low ^= low >>> 15;
    high = Math.imul(high ^ low, 0xc2b2ae35);
    high ^= high >>> 13;
    low = (low + high) | 0;
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0) || 1;
}

/**
 * The ids of runs that are gone, at 16 to 32 bytes each however long they are. A `Set` would keep each text, and
 * throws at 2^24 entries, which a busy server reaches.
 */
export class UsedIds {
  private slots = new Float64Array(16);
  private size = 0;

  has(id: string): boolean {
    return this.size > 0 && this.slots[this.slotOf(fingerprint(id))] !== 0;
  }

  add(id: string): void {
    this.put(fingerprint(id));
    if (++this.size * 2 <= this.slots.length) return;
    const old = this.slots;
    this.slots = new Float64Array(old.length * 2);
    for (const print of old) if (print !== 0) this.put(print);
  }

  private put(print: number): void {
    this.slots[this.slotOf(print)] = print;
  }

  /** The slot that holds a fingerprint, or the empty one where it belongs. */
  private slotOf(print: number): number {
    const { slots } = this;
    let slot = print % slots.length;
    while (slots[slot] !== 0 && slots[slot] !== print) slot = (slot + 1) % slots.length;
    return slot;
  }
}
