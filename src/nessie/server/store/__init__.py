"""Tables, migrations, transactions and sealing."""
