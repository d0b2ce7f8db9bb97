document.body.append(JSON.stringify(data, null, 2));
