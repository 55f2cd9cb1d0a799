// A neural network, exported by Oarlock for Node and browsers.

/** Its items lie side by side, with the last axis running fastest. A bool is a byte of 0 or 1. */
export interface Tensor<Data> {
  data: Data;
  shape: readonly number[];
  /** For sequences: the offsets at which they start and end, for each level from the outermost. */
  lod?: readonly (readonly number[])[];
}

/** Its data is a copy, which later runs leave alone. */
export interface Output<Data> extends Tensor<Data> {
  name: string;
  shape: number[];
}

/** What an export with --picture takes. An ImageData is one. */
export interface Picture {
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
  /** By default rgba. Where there is an A, the picture is put on white. */
  format?: "rgb" | "bgr" | "rgba" | "bgra" | "grey" | "nv21";
  /** The bytes from one row to the next, if there is a gap. */
  stride?: number;
}

export interface Inputs {
__INPUTS__
}

export type Outputs = [
__OUTPUTS__
];

export interface Port {
  name: string;
  dtype: "float32" | "int64" | "int32" | "uint8" | "bool";
  /** Those that were exported, with -1 for a size that is free. Where the data decides a size, this has the most. */
  shapes: number[][];
}

export interface Model {
  readonly inputs: (Port & { lodLevels: number })[];
  readonly outputs: Port[];
  /** That it got, with the caller's. */
  readonly threads: number;
  /** Keeps the calling thread busy until it is done. Bad inputs give a TypeError or a RangeError, and do no harm. */
  run(inputs: Inputs): Promise<Outputs>;
  /** Ends the threads, and lets go of the memory. A process can end without it. */
  close(): void;
}

/** A URL, a path in Node, or the file's bytes. */
export type Source = string | URL | ArrayBuffer | ArrayBufferView;

export interface Options {
  /** By default one for each core, up to 4. A page that isn't cross-origin isolated gets 1. */
  threads?: number;
  /** By default model.relaxed.wasm beside this file, or model.wasm if the host lacks relaxed SIMD. */
  wasm?: Source;
  /** By default model.weights beside this file. */
  weights?: Source;
  /** Is told the bytes of the weights that have arrived. */
  onProgress?: (progress: { loaded: number; total: number }) => void;
}

export function load(options?: Options): Promise<Model>;
