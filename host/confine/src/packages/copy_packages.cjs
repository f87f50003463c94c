// Updates a server's own copy of its npm packages: `node -e SCRIPT INSTALLED COPY`.
// It removes only files that it has copied before, so the files that the server has made among its packages stay.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const [installed, copy] = process.argv.slice(1);
const listFile = path.join(copy, ".copied.json");

/** The files and links in `folder` and below, by their paths within `installed`. */
function filesIn(folder) {
  return fs.readdirSync(path.join(installed, folder), { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    return entry.isDirectory() ? filesIn(file) : [file];
  });
}

/** Removes a file, and each folder above it that is then empty. */
function remove(file) {
  fs.rmSync(path.join(copy, file), { force: true });
  try {
    for (let folder = path.dirname(file); folder !== "."; folder = path.dirname(folder)) {
      fs.rmdirSync(path.join(copy, folder));
    }
  } catch {
    // The folder is still in use.
  }
}

const files = ["package.json", ...filesIn("node_modules")];
if (fs.existsSync(listFile)) JSON.parse(fs.readFileSync(listFile, "utf8")).forEach(remove);

// The list comes first, so that a copy which is cut off is cleared away the next time.
fs.writeFileSync(`${listFile}.new`, JSON.stringify(files));
fs.renameSync(`${listFile}.new`, listFile);
for (const file of files) {
  const from = path.join(installed, file);
  const to = path.join(copy, file);
  fs.mkdirSync(path.dirname(to), { recursive: true });
  if (fs.lstatSync(from).isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from), to);
  else fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
}
