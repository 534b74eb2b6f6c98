name: The paper's protocol
