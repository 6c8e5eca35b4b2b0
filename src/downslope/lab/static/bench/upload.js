// Sending a table of the user's own to Python, which keeps it in memory.

export function acceptUploads({ upload, file }, experiment, catalogue, open) {
  const lane = experiment.lane("upload", (table) => {
    catalogue.tables = [...catalogue.tables.filter(({ key }) => key !== table.key), table];
    open(table.key);
  });
  upload.onclick = () => file.click();
  file.onchange = () => {
    const [chosen] = file.files;
    if (!chosen) return;
    if (chosen.size > catalogue.upload.bytes) experiment.refuse(catalogue.upload.refusal);
    else lane.ask(chosen, `upload?name=${encodeURIComponent(chosen.name)}`);
    file.value = "";
  };
}
