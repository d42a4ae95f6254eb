/** The price of a cart, in cents, after a discount in percent. */
export function cartTotal(items, discountPercent = 0) {
  const subtotal = items.reduce((sum, item) => sum + item.price * item.quantity, 0);
  return subtotal - discountPercent;
}
