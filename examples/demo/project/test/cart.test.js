import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cartTotal } from '../src/cart.js';

const items = [
  { price: 250, quantity: 2 },
  { price: 1500, quantity: 1 },
];

test('adds up the items', () => assert.equal(cartTotal(items), 2000));
test('takes off a percentage', () => assert.equal(cartTotal(items, 10), 1800));
