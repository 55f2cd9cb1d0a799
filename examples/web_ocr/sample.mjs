/** A receipt, drawn here so that the example needs no picture. */
export function samplePicture() {
  const canvas = new OffscreenCanvas(900, 620);
  const context = canvas.getContext("2d");
  const write = (text, x, y, font, fillStyle = "#222") =>
    Object.assign(context, { font, fillStyle }).fillText(text, x, y);
  context.fillStyle = "#faf6ec";
  context.fillRect(0, 0, canvas.width, canvas.height);
  write("Harbour Boat Hire", 60, 110, "bold 54px serif");
  write("Quay 7, West Pier", 60, 165, "28px sans-serif", "#555");
  const items = [
    ["Rowing boat, 3 hours", "42.00"],
    ["Two oars and oarlocks", "8.50"],
    ["Life jackets", "4.00"],
  ];
  items.forEach(([item, price], row) => {
    write(item, 60, 265 + 60 * row, "32px sans-serif");
    write(price, 840 - context.measureText(price).width, 265 + 60 * row, "32px sans-serif");
  });
  context.fillRect(60, 425, 780, 2);
  write("Total 54.50", 60, 495, "bold 40px sans-serif");
  context.translate(500, 570);
  context.rotate(-0.17);
  write("Paid, thank you", 0, 0, "bold 40px sans-serif", "#b3261e");
  return canvas;
}
