name: tidy-suppliers
purpose: Tidies names, emails, phones and places. Plain Python rules; uses no model.
instructions: Bring each supplier's name, email, phone, city, state and country into one spelling.
datasets:
  suppliers: {write: [name, email, phone, city, state, country]}
workflow:
  - name: tidy
    code: tidy_suppliers
