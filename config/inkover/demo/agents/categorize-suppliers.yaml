name: categorize-suppliers
purpose: Fills in missing categories. A model works with tools.
instructions: |
  Find the suppliers whose category is empty. From what each one supplies, propose one of these categories:
  Food, Hardware, Logistics, Office, Packaging. Give a short reason for each. Leave the other suppliers alone.
datasets:
  suppliers: {read: [name, supplies], write: [category]}
tools: [search_records, get_record, propose_changes]
limits: {steps: 15, tokens: 100000, changes: 100}
