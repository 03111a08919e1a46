// A .wbin is the same in every SDK.
//
//   node portable.cjs ../kernels/matmul.ts matmul.wbin    compiles and saves
//   node portable.cjs matmul.wbin                         runs that file, whichever SDK saved it

const { readFile } = require("node:fs/promises");
const { array, compile, load, zeros } = require("wave-gpu");

async function main(...paths) {
  if (paths.length === 2) {
    const compiled = await compile(await readFile(paths[0], "utf8"));
    return compiled.save(paths[1]);
  }
  if (paths.length !== 1) throw new Error("usage: portable.cjs [SOURCE] WBIN");
  const [a, b, c] = [array([1, 2, 3, 4, 5, 6]), array([7, 8, 9, 10, 11, 12]), zeros(4)];
  const product = (await load(paths[0])).kernel("tiled_product");
  await product.run([a, b, c, 2, 3, 2], { size: [2, 2] });
  console.log(c.toArray().join(" "));
}

main(...process.argv.slice(2));
