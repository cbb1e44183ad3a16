import { useStore } from "../../core/store";

/** The sizes of the Run tab, which the workbench's runs use too. */
export function Sizes() {
  const store = useStore();
  const form = store.runForm.value;
  const names = store.answers.read("GetEntryPoints", store.here.value).value?.dims ?? [];
  return (
    <>
      {names.map((name) => (
        <label key={name}>
          {name} ={" "}
          <input
            name={`dim ${name}`}
            size={4}
            placeholder="8"
            value={form.dims[name] ?? ""}
            onInput={(event) => store.fillIn({ dims: { ...form.dims, [name]: event.currentTarget.value } })}
          />
        </label>
      ))}
      {form.file && <span class="quiet">with {form.file}</span>}
    </>
  );
}
